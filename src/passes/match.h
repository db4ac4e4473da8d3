#pragma once

#include <optional>

#include "ops/builder.h"

// Questions and small constructions that several passes share.
namespace cutaway::passes {

Value sole_reader(Value x);  // The result of the one node that reads x. Null if there are more, or x is an output.
Value beneath_broadcast(Value x);

std::optional<double> real_constant(Value x);  // If it is a float constant with one element.
bool is_number(Value x, double number);        // A constant with one element, of any type, equal to `number`.
bool is_ordinary_float(DType dtype);           // Of 16 bits or more.

// `fn(operand, constant)`, in either order if `fn` commutes.
struct WithConstant {
  Value operand;
  Value constant;
  explicit operator bool() const { return static_cast<bool>(operand); }
};
WithConstant with_constant(Value x, Fn fn);

bool has_constant_weights(Value x);  // A convolution with constant filters, or a product with a constant matrix.

bool is_bare_norm(Value x);  // A layer or RMS norm whose scale is the number 1 and whose bias is the number 0.

// Whether `part` broadcasts to `whole` without enlarging it, and varies only along the axes from `first_axis` on.
bool varies_only_from(Value part, Value whole, int first_axis);
inline bool is_per_channel(Value part, Value whole) { return varies_only_from(part, whole, whole.rank() - 1); }

Value with_rank(Value x, int rank);            // Adds or drops leading axes of size 1.
Value as_vector(Value x, const Size& length);  // For an x of one element, or of `length`.
Value reapplied(Value like, Values operands);  // The operator of `like`, on other operands.

bool moves_only_unit_axes(const Shape& shape, const Ints& permutation);

// The largest magnitude among the elements. It is infinite if one of them is infinite or NaN.
double largest_magnitude(const Tensor& tensor);

}  // namespace cutaway::passes
