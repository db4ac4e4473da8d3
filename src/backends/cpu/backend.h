#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "backends/backend.h"

namespace cutaway::cpu {

std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options);

// What the back end finds on this machine.
struct Processor {
  std::string name;             // "AMD EPYC 9655"
  int cores = 0;                // Those that this process may use.
  std::string instruction_set;  // The widest that our kernels use here: "AVX-512", "AVX2" or "baseline".
  bool has_bf16 = false;        // Whether it multiplies bf16 natively.
  std::string onednn_version;
  std::string highway_version;
};
Processor describe_processor();

// Keeps our kernels to "avx512", "avx2" or "baseline", as CUTAWAY_CPU_ISA does. No back end may be alive.
void limit_instruction_set(std::string_view name);

}  // namespace cutaway::cpu
