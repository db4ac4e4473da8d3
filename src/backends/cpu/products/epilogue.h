#pragma once

#include <optional>

#include "backends/cpu/interpreter/program.h"
#include "backends/cpu/machine.h"
#include "backends/cpu/simd/finish.h"
#include "kernel/group.h"

namespace cutaway::cpu {

// Where a product's kernel writes a block.
struct Target {
  float* out = nullptr;
  int64_t stride = 0;
  simd::Finish finish;

  // The same, from element (`row`, `column`) of the block on.
  Target shifted(int64_t row, int64_t column) const {
    return {out + row * stride + column, stride, finish.shifted(row, column, stride)};
  }

  // Every `apart`-th row, from `first` on.
  Target every(int64_t apart, int64_t first) const {
    Target part = shifted(first, 0);
    part.stride *= apart;
    part.finish.halves.stride *= apart;
    return part;
  }
};

// What follows a product, on each block of its result while that is still in the cache. The product's kernel does a
// simple epilogue in its registers, and writes the output itself. For any other it writes to scratch memory, which is
// then interpreted.
class Epilogue {
 public:
  // No block that is open at one time has more than `block_elements`. The kernel can finish in `dtype`, f32 or bf16.
  Epilogue(const Group& group, CpuStep& step, int64_t block_elements, DType dtype);

  Target open(const Launch& launch, int thread, const Block& block) const;
  void close(const Launch& launch, int thread, const Block& block, const Target& target) const;

  // For a simple epilogue with no residual: whole rows go to `out` as f32, in place of the group's output.
  Target divert(const Launch& launch, float* out) const;

 private:
  int64_t columns_;
  bool is_bf16_;
  SimpleEpilogue simple_;
  simd::Finish finish_;
  std::optional<Program> program_;
  Region block_;
  Region scratch_;
};

// The group's simple epilogue, if it has one and all that it touches is of `dtype`.
std::optional<SimpleEpilogue> simple_epilogue_in(const Group& group, DType dtype);

}  // namespace cutaway::cpu
