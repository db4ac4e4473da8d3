#include "engine/devices.h"

#include <charconv>

#include "backends/cpu/backend.h"
#include "backends/cuda/backend.h"
#include "backends/reference/backend.h"
#include "base/codes.h"

namespace cutaway {
namespace {

std::optional<int> gpu_index(std::string_view name) {
  if (name == "cuda") return 0;
  if (!name.starts_with("cuda:")) return std::nullopt;
  int index = 0;
  const auto [end, failure] = std::from_chars(name.data() + 5, name.data() + name.size(), index);
  if (failure != std::errc() || end != name.data() + name.size() || index < 0) return std::nullopt;
  return index;
}

std::string choose_device(Journal& journal, std::string& reason) {
  std::optional<Diagnostic> obstacle = cuda::why_no_gpu();
  reason = obstacle ? obstacle->message : "it is the first GPU";
  if (!obstacle) return "cuda";
  if (obstacle->code.name == codes::missing_library.name) {
    obstacle->notes.emplace_back("there is a GPU, but the model runs on the CPU");
    journal.add(*obstacle, Severity::warning);
  }
  return "cpu";
}

std::unique_ptr<Backend> make_backend(const std::string& name, BackendOptions options) {
  if (name == "cpu") return cpu::make_cpu_backend(options);
  if (name == "reference") return reference::make_reference_backend(options);
  const std::optional<int> index = gpu_index(name);
  if (!index)
    throw Error(codes::usage, "there is no device `{}`", name).help("use auto, cpu, cuda, cuda:N or reference");
  options.device_index = *index;
  return cuda::make_cuda_backend(options);
}

}  // namespace

std::unique_ptr<Backend> open_backend(const BuildOptions& options, std::shared_ptr<CodeCache> code_cache,
                                      Journal& journal, std::string& reason) {
  if (options.threads < 0 || options.threads > 1024) {
    throw Error(codes::usage, "cannot run on {} threads", options.threads).help("give 1 to 1024, or 0 for all cores");
  }
  std::unique_ptr<Backend> backend =
      make_backend(options.device == "auto" ? choose_device(journal, reason) : options.device,
                   {.precision = options.precision, .threads = options.threads, .code_cache = std::move(code_cache)});
  if (backend->device().name().starts_with("cuda")) {
    for (const Diagnostic& note : cuda::missing_libraries()) journal.add(note, Severity::note);
  }
  return options.wrap_backend ? options.wrap_backend(std::move(backend)) : std::move(backend);
}

bool is_available(const std::string& name) {
  const std::optional<int> index = gpu_index(name);
  return index ? !cuda::why_no_gpu(*index) : name == "cpu" || name == "reference";
}

}  // namespace cutaway
