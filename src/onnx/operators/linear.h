#pragma once

#include "onnx/call.h"

// Products and convolutions on given operands, for the operators that wrap them. Tensors are laid out as in ONNX.
namespace cutaway::importer {

Value numpy_matmul(Value a, Value b);  // Either may be a vector.

// The window that the node's attributes describe, for taps of these sizes over `x`.
Window window_of(const Call& n, Value x, const Shape& taps);

Value convolution(const Call& n, Value x, Value weights, Value bias);  // The bias may be null.
Value average_pool(Call& n, Value x);

// (a - a_zero) (b - b_zero), in i32 for integers. Either zero point may be null.
Value integer_product(Value a, Value a_zero, Value b, Value b_zero);

// x times weights of 8 bits, with x quantised by its own range. The zero point may be null.
Value dynamically_quantised_product(Value x, Value weights, Value scale, Value zero_point);

}  // namespace cutaway::importer
