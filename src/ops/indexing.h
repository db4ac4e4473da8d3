#pragma once

#include "ir/op.h"

// Operators that move elements by the values of another tensor. A negative index counts from the end of its axis;
// one outside the axis makes the run fail. The N-dimensional forms of ONNX are these, on flattened axes.
namespace cutaway {

// gather(x, indices): result[a, i..., b] = x[a, indices[i...], b]
struct Gather {
  static constexpr std::string_view name = "gather";
  int axis;

  void fields(Fields& f) const { f("axis", axis); }
  Type infer(const Operands& in) const;
};

// gather_elements(x, indices): result[a, i, b] = x[a, indices[a, i, b], b]
struct GatherElements {
  static constexpr std::string_view name = "gather_elements";
  int axis;

  void fields(Fields& f) const { f("axis", axis); }
  Type infer(const Operands& in) const;
};

enum class Combine : uint8_t { replace, add, mul, min, max };
std::string_view to_string(Combine combine);

// scatter(x, indices, updates): a copy of x, where result[a, indices[a, i, b], b] takes in updates[a, i, b],
// in rising order of i.
struct Scatter {
  static constexpr std::string_view name = "scatter";
  int axis;
  Combine combine = Combine::replace;

  void fields(Fields& f) const {
    f("axis", axis);
    f("", combine);
  }
  Type infer(const Operands& in) const;
};

// The i64 positions of the first `count` elements along `axis`, in sorted order. Ties keep their order; NaN is largest.
struct Sort {
  static constexpr std::string_view name = "sort";
  int axis;
  bool descending;
  Size count;

  void fields(Fields& f) {
    f("axis", axis);
    f("descending", descending);
    f("count", count);
  }
  Type infer(const Operands& in) const;
};

}  // namespace cutaway
