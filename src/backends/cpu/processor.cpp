#include <unistd.h>

#include <fstream>

#include "backends/cpu/backend.h"
#include "backends/cpu/machine.h"
#include "backends/cpu/products/onednn.h"
#include "backends/cpu/simd/amx.h"
#include "backends/cpu/simd/gemm.h"
#include "backends/cpu/simd/targets.h"
#include "base/codes.h"
#include "base/environment.h"
// The targets must be chosen first.
#include <hwy/targets.h>

namespace cutaway::cpu {
namespace {

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const size_t colon = line.find(": ");
    if (colon == std::string::npos) continue;
    if (line.starts_with("model name")) return line.substr(colon + 2);
    if (line.starts_with("CPU part")) return "Arm core " + line.substr(colon + 2);  // Most give no name.
  }
  return "unknown processor";
}

void obey_environment() {
  [[maybe_unused]] static const bool obeyed = [] {
    if (const std::string limit = environment("CUTAWAY_CPU_ISA"); !limit.empty()) {
      limit_instruction_set(limit);
      simd::forgo_amx();
      limit_onednn(limit);
    }
    return true;
  }();
}

}  // namespace

void limit_instruction_set(std::string_view name) {
  if (name != "avx512" && name != "avx2" && name != "baseline") {
    throw Error(codes::usage, "`{}` is not an instruction set that Cutaway knows", name)
        .help("set CUTAWAY_CPU_ISA to avx512, avx2 or baseline, or unset it");
  }
  // Better targets have lower bits.
  hwy::DisableTargets(name == "avx512" ? 0 : name == "avx2" ? HWY_AVX2 - 1 : HWY_SSE2 - 1);
}

Processor describe_processor() {
  obey_environment();
  const int64_t targets = hwy::SupportedTargets();
  hwy::GetChosenTarget().Update(targets);
  return {.name = processor_name(),
          .cores = available_cores(),
          .instruction_set = (targets & HWY_AVX3) != 0   ? "AVX-512"
                             : (targets & HWY_AVX2) != 0 ? "AVX2"
                                                         : "baseline",
          .has_bf16 = simd::has_bf16(),
          .onednn_version = onednn_version(),
          .highway_version = formatted("{}.{}.{}", HWY_MAJOR, HWY_MINOR, HWY_PATCH)};
}

Machine::Machine(int threads)
    : pool_(threads > 0 ? threads : available_cores()),
      cache_bytes_(std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10, 2 << 20)) {}

}  // namespace cutaway::cpu
