#pragma once

#include <limits>

#include "ops/builder.h"

// Small formulas that several families of operators share.
namespace cutaway::importer {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Value less(const Term& a, const Term& b);
Value less_equal(const Term& a, const Term& b);
Value equal(const Term& a, const Term& b);
Value both(Value a, Value b);

Value number(Value like, const Size& size);  // A scalar with the element type of `like`.
Value filled(Graph& graph, const Type& type, Scalar value);

Value channels_last(Value x);
Value channels_first(Value x);

Shape sizes_between(Value x, int first, int end);
Size count_between(Value x, int first, int end);
Value flattened(Value x, int axis);             // To two axes, of which the second begins at `axis`.
Value without_axes(Value x, const Ints& axes);  // Each must have the size 1.
Value along(Value vector, int axis, int rank);  // Shaped to broadcast along one axis. A scalar stays as it is.
Value positions_along(Value x, int axis);       // 0, 1, ... as i64, shaped to broadcast along that axis of x.
Value padded(Value x, int axis, const Size& before, const Size& after, const Term& fill = 0);
Value wrapped_index(Value index, const Size& length);  // As i64, and with a negative one counted from the end.

Value cubic_weight(Value distance, double a);  // Keys' cubic convolution kernel.

}  // namespace cutaway::importer
