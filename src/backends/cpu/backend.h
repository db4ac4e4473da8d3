#pragma once

#include <memory>
#include <string>

#include "backends/backend.h"

namespace cutaway::cpu {

std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options);

// What the back end finds on this machine.
struct Processor {
  std::string name;             // "AMD EPYC 9655"
  int cores = 0;                // Those that this process may use.
  std::string instruction_set;  // The widest that our kernels use here: "AVX-512", "AVX2", "NEON" or "baseline".
  bool has_bf16 = false;        // Whether it multiplies bf16 natively.
  std::string onednn_version;
  std::string highway_version;
};
Processor describe_processor();

}  // namespace cutaway::cpu
