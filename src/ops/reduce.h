#pragma once

#include "ir/op.h"

// Operators that combine elements along axes. Floats narrower than f32 accumulate in f32.
namespace cutaway {

// On booleans, `max` is "any" and `min` is "all". NaN wins in both.
enum class Reduction : uint8_t { sum, mean, product, min, max };
std::string_view to_string(Reduction reduction);
Scalar neutral_element(Reduction reduction, DType dtype);

// The reduced axes stay, with size 1.
struct Reduce {
  static constexpr std::string_view name = "reduce";
  Reduction reduction;
  Ints axes;  // In rising order.

  void fields(Fields& f) const {
    f("", reduction);
    f("axes", axes);
  }
  Type infer(const Operands& in) const;
};

// A running sum or product.
struct Scan {
  static constexpr std::string_view name = "scan";
  Reduction reduction;
  int axis;
  bool exclusive = false;
  bool reverse = false;

  void fields(Fields& f) const {
    f("", reduction);
    f("axis", axis);
    f("exclusive", exclusive);
    f("reverse", reverse);
  }
  Type infer(const Operands& in) const;
};

// The discrete Fourier transform along the last axis but one. The last axis holds the real and the imaginary part.
struct Fourier {
  static constexpr std::string_view name = "fourier";
  bool inverse = false;  // The inverse divides by the length.

  void fields(Fields& f) const { f("inverse", inverse); }
  static Type infer(const Operands& in);
};

}  // namespace cutaway
