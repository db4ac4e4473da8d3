#include "backends/cuda/kernels/wgmma.h"

#include "base/text.h"

namespace cutaway::cuda {

std::string print_wgmma(DType dtype, int64_t columns, LeftFactor left, bool is_right_transposed) {
  const int64_t count = columns / 2;
  std::vector<std::string> registers;
  std::vector<std::string> operands;
  for (int64_t i = 0; i < count; ++i) {
    registers.push_back(formatted("%{}", i));
    operands.push_back(formatted("\"+f\"(sums[{}])", i));
  }
  const bool is_shared = left == LeftFactor::shared;
  const std::string factors = is_shared ? formatted("%{}, %{}, p, 1, 1, 0", count + 2, count + 1)
                                        : formatted("{{%{}, %{}, %{}, %{}}}, %{}, p, 1, 1", count + 2, count + 3,
                                                    count + 4, count + 5, count + 1);
  return formatted(R"(
__device__ __forceinline__ void multiply_async(float (&sums)[{0}], {1} a, unsigned long long b, int add) {{
  asm volatile("{{ .reg .pred p; setp.ne.b32 p, %{0}, 0;"
               " wgmma.mma_async.sync.aligned.m64n{2}k16.f32.{3}.{3} {{{4}}}, {5}, {8}; }}"
               : {6} : "r"(add), "l"(b), {7});
}})",
                   count, is_shared ? "unsigned long long" : "uint4", columns, dtype, joined(registers, ","), factors,
                   joined(operands, ","), is_shared ? R"("l"(a))" : R"("r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w))",
                   is_right_transposed ? 1 : 0);
}

}  // namespace cutaway::cuda
