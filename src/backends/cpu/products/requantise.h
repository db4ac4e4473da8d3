#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/interpreter/program.h"
#include "backends/cpu/machine.h"
#include "backends/cpu/simd/bytes.h"
#include "kernel/group.h"

namespace cutaway::cpu {

// What follows an integer product. The dozen operations that dequantise its sums, add a residual and quantise again
// collapse into one pass where their constants are known. Any other epilogue is interpreted.
class Requantiser {
 public:
  Requantiser(const Group& group, CpuStep& step);

  // Each row of `sums` must be readable up to a whole vector.
  void run(const Launch& launch, int thread, const Block& block, const Tile& sums) const;

  struct Formula {
    simd::Rescaling constants;
    std::vector<float> scale;
    std::vector<float> bias;
    std::optional<int> residual;  // A position in Group::inputs.
  };

 private:
  int64_t columns_;
  std::optional<Formula> formula_;
  std::optional<Program> program_;
  Region scratch_;
};

}  // namespace cutaway::cpu
