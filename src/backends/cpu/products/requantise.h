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

  // The rescaling of `block`, but for its sums, if a kernel can do it in its registers: it gives bytes, and overflows
  // nothing on the way.
  std::optional<simd::Rescaling> in_registers(const Launch& launch, const Block& block) const;

  struct Formula {
    simd::Rescaling constants;
    std::vector<float> scale;
    std::vector<float> bias;
    std::optional<int> residual;  // A position in Group::inputs.
    bool suits_registers = false;
  };
  static std::optional<Formula> formula_of(const Group& group);

 private:
  simd::Rescaling rescaling(const Launch& launch, const Block& block) const;

  int64_t columns_;
  std::optional<Formula> formula_;
  std::optional<Program> program_;
  Region scratch_;
};

}  // namespace cutaway::cpu
