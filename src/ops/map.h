#pragma once

#include "ir/op.h"

namespace cutaway {

// X(name, operands). All operands have one element type, except the condition of `select`.
// clang-format off
#define CUTAWAY_FUNCTIONS(X)                                                                                       \
  X(neg, 1) X(abs, 1) X(sign, 1) X(floor, 1) X(ceil, 1) X(round, 1) /* Halves go to even. */                       \
  X(sqrt, 1) X(rsqrt, 1) X(exp, 1) X(log, 1) X(erf, 1) X(tanh, 1) X(sigmoid, 1) X(softplus, 1)                     \
  X(sin, 1) X(cos, 1) X(tan, 1) X(asin, 1) X(acos, 1) X(atan, 1)                                                   \
  X(sinh, 1) X(cosh, 1) X(asinh, 1) X(acosh, 1) X(atanh, 1)                                                        \
  X(relu, 1) X(gelu, 1) X(gelu_tanh, 1) X(silu, 1) X(hard_swish, 1)                                                \
  X(add, 2) X(sub, 2) X(mul, 2) X(pow, 2)                                                                          \
  X(div, 2)           /* Integers truncate. Divided by zero they give 0, here and in both remainders. */           \
  X(mod, 2) X(rem, 2) /* With the sign of the divisor, and of the dividend. */                                     \
  X(min, 2) X(max, 2) /* NaN wins, as it does in `relu`. */                                                        \
  X(bit_not, 1) X(bit_and, 2) X(bit_or, 2) X(bit_xor, 2) /* On booleans, these are the logical operations. */      \
  X(shift_left, 2) X(shift_right, 2)                     /* By the width or more, every bit is shifted out. */     \
  X(select, 3)                                                                                                     \
  X(is_nan, 1) X(equal, 2) X(less, 2) X(less_equal, 2)   /* These four give booleans, and must stay last. */
// clang-format on

enum class Fn : uint8_t {
#define CUTAWAY_ENUMERATOR(name, operands) name,
  CUTAWAY_FUNCTIONS(CUTAWAY_ENUMERATOR)
#undef CUTAWAY_ENUMERATOR
};

std::string_view to_string(Fn fn);
int arity(Fn fn);
constexpr bool gives_boolean(Fn fn) { return fn >= Fn::is_nan; }

// A scalar function of operands that broadcast as in NumPy.
struct Map {
  static constexpr std::string_view name = "map";
  Fn fn;

  void fields(Fields& f) const { f("", fn); }
  Type infer(const Operands& in) const;
};

// Converts as store_scalar() does.
struct Cast {
  static constexpr std::string_view name = "cast";
  DType to;
  // A soft cast only says how the result is stored. A kernel that holds it in f32 need not round it.
  bool soft = false;
  bool saturate = true;

  void fields(Fields& f) const {
    f("", to);
    if (soft) f("", "soft");
    if (!saturate) f("", "overflows");
  }
  Type infer(const Operands& in) const { return {to, in[0].shape}; }
};

}  // namespace cutaway
