#pragma once

#include "ir/op.h"

// Operators that make a tensor from nothing but their attributes.
namespace cutaway {

// A small integer tensor whose elements are symbolic. It folds to a Constant once they are bound.
struct Sizes {
  static constexpr std::string_view name = "sizes";
  static constexpr Role role = Role::source;
  DType dtype = DType::i64;
  Ints shape;
  std::vector<Size> values;

  void fields(Fields& f) {
    f("", dtype);
    f("shape", shape);
    f("values", values);
  }
  Type infer(const Operands& /*in*/) const { return {dtype, to_shape(shape)}; }
};

// 0, 1, ..., length - 1
struct Iota {
  static constexpr std::string_view name = "iota";
  DType dtype = DType::i64;
  Size length;

  void fields(Fields& f) {
    f("", dtype);
    f("length", length);
  }
  Type infer(const Operands& /*in*/) const { return {dtype, {length}}; }
};

// Fresh numbers on each run: uniform in [0, 1), or standard normal. Never folded or merged.
struct Random {
  static constexpr std::string_view name = "random";
  Type type;
  bool normal = false;
  std::optional<uint64_t> seed;

  void fields(Fields& f) {
    f("", type);
    f("normal", normal);
    if (seed) f("seed", *seed);
  }
  Type infer(const Operands& /*in*/) const { return type; }
};

}  // namespace cutaway
