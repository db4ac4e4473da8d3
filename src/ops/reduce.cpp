#include "ops/reduce.h"

#include <array>
#include <limits>

namespace cutaway {

std::string_view to_string(Reduction reduction) {
  return std::array{"sum", "mean", "product", "min", "max"}[static_cast<size_t>(reduction)];
}

Scalar neutral_element(Reduction reduction, DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (reduction == Reduction::min) return is_float(dtype) ? kInfinity : highest(dtype);
  if (reduction == Reduction::max) return is_float(dtype) ? -kInfinity : lowest(dtype);
  return reduction == Reduction::product ? 1 : 0;
}

Type Reduce::infer(const Operands& in) const {
  Type result = in[0];
  for (const int64_t axis : axes) {
    in.require_axis(0, axis);
    result.shape[axis] = 1;
  }
  return result;
}

Type Scan::infer(const Operands& in) const {
  in.require_axis(0, axis);
  return in[0];
}

Type Fourier::infer(const Operands& in) {
  in.require_rank(0, 2, kAnyNumber);
  ensure(!provably_differ(in[0].dim(-1), 2), "{} is not complex", in[0]);
  return in[0];
}

}  // namespace cutaway
