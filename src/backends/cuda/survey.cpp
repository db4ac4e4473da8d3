#include "backends/cuda/backend.h"
#include "backends/cuda/driver/compiler.h"
#include "backends/cuda/driver/context.h"
#include "backends/cuda/libraries/installed.h"
#include "base/codes.h"

namespace cutaway::cuda {
namespace {

constexpr int kOldestArchitecture = 75;

LoadedLibrary load_driver() { return {driver().library.path(), "CUDA " + cuda_version_text(driver().version)}; }
LoadedLibrary load_compiler() { return {compiler_path(), compiler_version()}; }

LibraryReport report_on(std::string name, std::string purpose, bool required, LoadedLibrary (*load)()) {
  LibraryReport report{std::move(name), std::move(purpose), required, {}, {}, {}};
  try {
    const LoadedLibrary library = load();
    report.path = library.path;
    report.version = library.version;
  } catch (const Error& error) {
    report.fault = error.primary();
  }
  return report;
}

}  // namespace

std::optional<Diagnostic> why_no_gpu(int index) {
  try {
    const DeviceFacts facts = facts_of(index);
    if (facts.target.architecture < kOldestArchitecture) {
      throw Error(codes::no_device, "{} is too old: it is sm_{}", facts.name, facts.target.architecture)
          .help("use a GPU of the Turing generation (sm_75) or later, or `--device cpu`");
    }
    load_compiler();
    return std::nullopt;
  } catch (const Error& error) {
    return error.primary();
  }
}

Diagnostics missing_libraries() {
  Diagnostics notes;
  const Libraries found = installed_libraries();
  for (const auto& [is_there, name] : {std::pair{found.cublas, cublas_name()}, {found.cudnn, cudnn_name()}}) {
    if (is_there || is_switched_on("CUTAWAY_NO_LIBRARIES")) continue;
    notes.push_back(
        Error(codes::missing_library, "{} was not found, so some layers may run on slow, plain kernels", name.title)
            .note("fp16 and bf16 hardly need it from Ampere on; fp32 and tf32 do")
            .help("{}", name.remedy)
            .primary());
  }
  return notes;
}

Survey survey() {
  Survey found;
  found.libraries = {report_on("driver", "runs the GPU", true, load_driver),
                     report_on("NVRTC", "compiles kernels", true, load_compiler),
                     report_on("cuBLASLt", "multiplies matrices", false, load_cublas),
                     report_on("cuDNN", "runs convolutions and attention", false, load_cudnn)};
  LibraryReport& driver_report = found.libraries.front();
  try {
    for (int index = 0; !driver_report.fault && index < device_count(); ++index) {
      const DeviceFacts facts = facts_of(index);
      found.gpus.push_back(
          {index, facts.name, facts.target.architecture, facts.target.multiprocessors, facts.memory_bytes});
    }
  } catch (const Error& error) {
    driver_report = {driver_report.name, driver_report.purpose, true, {}, {}, error.primary()};
  }
  return found;
}

}  // namespace cutaway::cuda
