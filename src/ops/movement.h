#pragma once

#include "ir/op.h"

// Operators that move elements by their position alone. In a kernel they are index arithmetic.
// Here and in every operator an axis is never negative: the importer resolves that.
namespace cutaway {

struct Reshape {
  static constexpr std::string_view name = "reshape";
  static constexpr Role role = Role::view;
  Shape shape;

  void fields(Fields& f) { f("", shape); }
  Type infer(const Operands& in) const;
};

// Axis i of the result is axis `permutation[i]` of the operand.
struct Transpose {
  static constexpr std::string_view name = "transpose";
  static constexpr Role role = Role::view;
  Ints permutation;

  void fields(Fields& f) const { f("", permutation); }
  Type infer(const Operands& in) const;
};

struct Broadcast {
  static constexpr std::string_view name = "broadcast";
  Shape shape;

  void fields(Fields& f) { f("", shape); }
  Type infer(const Operands& in) const;
};

// result[i] = operand[starts + i * steps] on every axis. All of it lies inside the operand. Steps may be negative.
struct Slice {
  static constexpr std::string_view name = "slice";
  Shape starts;
  Ints steps;
  Shape sizes;

  void fields(Fields& f) {
    f("starts", starts);
    f("steps", steps);
    f("sizes", sizes);
  }
  Type infer(const Operands& in) const;
};

// pad(x, fill): surrounds x with a scalar, by amounts that are never negative. Other modes are gathers.
struct Pad {
  static constexpr std::string_view name = "pad";
  Shape before;
  Shape after;

  void fields(Fields& f) {
    f("before", before);
    f("after", after);
  }
  Type infer(const Operands& in) const;
};

struct Concat {
  static constexpr std::string_view name = "concat";
  int axis;

  void fields(Fields& f) const { f("axis", axis); }
  Type infer(const Operands& in) const;
};

Ints identity_permutation(int rank);
Ints inverse_permutation(const Ints& permutation);

template <class T>
std::vector<T> permuted(const std::vector<T>& items, const Ints& permutation) {
  std::vector<T> result;
  result.reserve(permutation.size());
  for (const int64_t axis : permutation) result.push_back(items[axis]);
  return result;
}

}  // namespace cutaway
