#include "backends/cuda/driver/compiler.h"

#include <nvrtc.h>

#include <algorithm>
#include <cstdlib>

#include "backends/cuda/driver/api.h"
#include "base/codes.h"
#include "base/hash.h"

namespace cutaway::cuda {
namespace {

struct Nvrtc {
  SharedLibrary library;
  int version = 0;  // As the driver counts.
  std::vector<int> architectures = {};

  CUTAWAY_IMPORT(nvrtcVersion);
  CUTAWAY_IMPORT(nvrtcGetErrorString);
  CUTAWAY_IMPORT(nvrtcGetNumSupportedArchs);
  CUTAWAY_IMPORT(nvrtcGetSupportedArchs);
  CUTAWAY_IMPORT(nvrtcCreateProgram);
  CUTAWAY_IMPORT(nvrtcDestroyProgram);
  CUTAWAY_IMPORT(nvrtcCompileProgram);
  CUTAWAY_IMPORT(nvrtcGetProgramLogSize);
  CUTAWAY_IMPORT(nvrtcGetProgramLog);
  CUTAWAY_IMPORT(nvrtcGetCUBINSize);
  CUTAWAY_IMPORT(nvrtcGetCUBIN);
  CUTAWAY_IMPORT(nvrtcGetPTXSize);
  CUTAWAY_IMPORT(nvrtcGetPTX);

  void check(nvrtcResult result) const {
    if (result == NVRTC_SUCCESS) return;
    throw Error(result == NVRTC_ERROR_OUT_OF_MEMORY ? codes::out_of_memory : codes::device_failure, "NVRTC failed: {}",
                nvrtcGetErrorString(result))
        .note("it was loaded from {}", library.path());
  }
};

std::string remedy() {
  const char* package = usable_cuda_versions().front() == 12 ? "nvidia-cuda-nvrtc-cu12" : "'nvidia-cuda-nvrtc==13.*'";
  return formatted("run `pip install {}`, or install the CUDA toolkit", package);
}

Nvrtc load_nvrtc() {
  Nvrtc api{SharedLibrary({"NVRTC", usable_sonames("libnvrtc.so"), remedy(), "libnvrtc-builtins.so.1[23].*"})};
  int major = 0;
  int minor = 0;
  api.check(api.nvrtcVersion(&major, &minor));
  api.version = 1000 * major + 10 * minor;
  int count = 0;
  api.check(api.nvrtcGetNumSupportedArchs(&count));
  api.architectures.resize(count);
  api.check(api.nvrtcGetSupportedArchs(api.architectures.data()));
  return api;
}

const Nvrtc& nvrtc() {
  static const Nvrtc api = load_nvrtc();
  return api;
}

bool can_assemble(int architecture) { return std::ranges::count(nvrtc().architectures, architecture) > 0; }

std::string architecture_option(int architecture) {
  if (can_assemble(architecture)) return formatted("-arch=sm_{}{}", architecture, architecture == 90 ? "a" : "");
  int nearest = 0;
  for (const int known : nvrtc().architectures) {
    if (known < architecture) nearest = std::max(nearest, known);
  }
  if (nearest > 0) return formatted("-arch=compute_{}", nearest);
  throw Error(codes::no_device, "NVRTC {} cannot compile for sm_{}", compiler_version(), architecture)
      .help("use a GPU of the Turing generation or later, or `--device cpu`");
}

std::vector<std::string> options_for(int architecture) {
  std::vector<std::string> options{architecture_option(architecture), "-std=c++20", "-default-device"};
  if (can_assemble(architecture)) options.emplace_back("--ptxas-options=-v");
  // Leaves out the declarations for textures and the device runtime, whose parsing is most of a small kernel's time.
  if (nvrtc().version >= 12040) options.emplace_back("-minimal");
  // The driver's cache would only repeat ours, and a hit in it loses the assembler's report.
  if (nvrtc().version >= 13000) options.emplace_back("-no-cache");
  return options;
}

class Program {
 public:
  explicit Program(const std::string& source) {
    nvrtc().check(nvrtc().nvrtcCreateProgram(&handle_, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  }
  ~Program() { nvrtc().nvrtcDestroyProgram(&handle_); }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  nvrtcResult compile(const std::vector<std::string>& options) const {
    std::vector<const char*> pointers;
    for (const std::string& option : options) pointers.push_back(option.c_str());
    return nvrtc().nvrtcCompileProgram(handle_, static_cast<int>(pointers.size()), pointers.data());
  }

  std::string read(decltype(&nvrtcGetPTXSize) get_size, decltype(&nvrtcGetPTX) get) const {
    size_t size = 0;
    nvrtc().check(get_size(handle_, &size));
    std::string bytes(size, '\0');
    nvrtc().check(get(handle_, bytes.data()));
    return bytes;
  }

 private:
  nvrtcProgram handle_ = nullptr;
};

// The largest N in the log's "N <unit>".
int most_reported(const std::string& log, const std::string& unit) {
  int most = 0;
  for (size_t at = log.find(" " + unit); at != std::string::npos && at > 0; at = log.find(" " + unit, at + 1)) {
    most = std::max(most, std::atoi(log.c_str() + (log.find_last_not_of("0123456789", at - 1) + 1)));
  }
  return most;
}

}  // namespace

CompiledCode compile(const std::string& source, int architecture) {
  const Nvrtc& api = nvrtc();
  const Program program(source);
  const nvrtcResult result = program.compile(options_for(architecture));

  CompiledCode code;
  code.log = program.read(api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog);
  std::erase(code.log, '\0');
  if (result == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE) {
    throw Error(codes::missing_library, "NVRTC at {} is incomplete", compiler_path())
        .note("{}", code.log)
        .help("{}", remedy());
  }
  ensure(result != NVRTC_ERROR_COMPILATION && result != NVRTC_ERROR_INVALID_OPTION,
         "a kernel does not compile for sm_{}:\n{}", architecture, code.log.substr(0, 4000));
  api.check(result);

  code.image = can_assemble(architecture) ? program.read(api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)
                                          : program.read(api.nvrtcGetPTXSize, api.nvrtcGetPTX);
  code.registers = most_reported(code.log, "registers");
  code.spilled_bytes = most_reported(code.log, "bytes spill stores");
  code.stack_bytes = most_reported(code.log, "bytes stack frame");
  return code;
}

std::string code_key(const std::string& source, int architecture) {
  return digest(formatted("nvrtc {} {}\n{}", compiler_version(), joined(options_for(architecture), " "), source));
}

std::string compiler_path() { return nvrtc().library.path(); }

std::string compiler_version() { return cuda_version_text(nvrtc().version); }

bool has_compiler() {
  try {
    nvrtc();
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace cutaway::cuda
