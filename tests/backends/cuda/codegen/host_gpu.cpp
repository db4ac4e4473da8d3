#include "backends/cuda/codegen/host_gpu.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "backends/cuda/embedded_source.h"
#include "base/diagnostic.h"

namespace cutaway::cuda {
namespace {

constexpr int64_t kPage = 4096;
constexpr int kFaultCode = 7;

void replace(std::string& text, std::string_view old, std::string_view fresh) {
  if (const size_t at = text.find(old); at != std::string::npos) text.replace(at, old.size(), fresh);
}

// The shared definitions come once, and each kernel gets a namespace.
std::string library_source(const std::vector<KernelSource>& sources) {
  const std::array shared{"prelude.cuh", "access.cuh", "functions.cuh", "small_floats.cuh", "partners.cuh"};
  std::ostringstream shim;
  shim << std::ifstream(formatted("{}/tests/backends/cuda/codegen/host_threads.inc", std::getenv("CUTAWAY_SOURCE_DIR")))
              .rdbuf();
  std::string text = shim.str();
  replace(text, "// PRELUDE", embedded_source(shared[0]));
  for (const char* file : std::span(shared).subspan(1)) text += embedded_source(file);
  for (size_t id = 0; id < sources.size(); ++id) {
    std::string own = sources[id].text;
    for (const char* file : shared) replace(own, embedded_source(file), "");
    replace(own, "extern \"C\"", "");
    text += formatted(
        "namespace k{0} {{\n{1}\nextern \"C\" void kernel{0}(const void* p) {{ {2}(*(const Buffers*)p); }}\n}}\n", id,
        own, sources[id].entry);
  }
  return text;
}

// A copy that ends within 16 bytes of a page that cannot be touched.
Tensor fenced(const Tensor& tensor) {
  const int64_t used = round_up(static_cast<int64_t>(tensor.bytes()), 16);
  const int64_t size = round_up(used, kPage) + 2 * kPage;
  auto* pages = static_cast<std::byte*>(mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + kPage, size - 2 * kPage, PROT_READ | PROT_WRITE);
  Tensor copy(tensor.dtype(), tensor.shape(), {pages + size - kPage - used, [=](std::byte*) { munmap(pages, size); }});
  std::memcpy(copy.data(), tensor.data(), tensor.bytes());
  return copy;
}

}  // namespace

HostGpu::HostGpu(std::vector<KernelSource> sources) : sources_(std::move(sources)) {
  std::string folder = std::filesystem::temp_directory_path() / "cutaway-kernels-XXXXXX";
  ensure(mkdtemp(folder.data()) != nullptr, "cannot make {}", folder);
  std::ofstream(folder + "/kernels.cpp") << library_source(sources_);
  const std::string command = formatted(
      "'{0}' -std=c++20 -w -shared -fPIC -fno-strict-aliasing -fsanitize=alignment -fsanitize-trap=all "
      "-fmax-errors=3 '{1}/kernels.cpp' -o '{1}/kernels.so'",
      std::getenv("CUTAWAY_HOST_CXX"), folder);
  ensure(std::system(command.c_str()) == 0, "this command failed: {}", command);
  void* library = dlopen((folder + "/kernels.so").c_str(), RTLD_NOW);
  ensure(library != nullptr, "cannot load the kernels in {}", folder);
  library_.reset(library, dlclose);
  std::filesystem::remove_all(folder);
}

bool HostGpu::run(size_t kernel, const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs) const {
  std::vector<Tensor> copies;
  std::vector<void*> parameters;
  for (const Tensor& input : inputs) parameters.push_back(copies.emplace_back(fenced(input)).data());
  for (Tensor& output : outputs) {
    output = fenced(output);
    std::memset(output.data(), 0xff, output.bytes());
    parameters.push_back(output.data());
  }
  int fault = 0;
  parameters.insert(parameters.end(), {nullptr, &fault, nullptr});
  std::memcpy(static_cast<void*>(&parameters.back()), &kFaultCode, sizeof kFaultCode);
  for (const int64_t size : sources_[kernel].sizes) parameters.push_back(std::bit_cast<void*>(size));

  const auto launch =
      reinterpret_cast<void (*)(void*, const void*, unsigned, unsigned)>(dlsym(library_.get(), "launch"));
  launch(dlsym(library_.get(), formatted("kernel{}", kernel).c_str()), static_cast<const void*>(parameters.data()),
         sources_[kernel].grid[0], sources_[kernel].threads);
  return fault == kFaultCode;
}

}  // namespace cutaway::cuda
