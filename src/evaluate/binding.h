#pragma once

#include "base/tensor.h"
#include "ir/graph.h"

// How symbols get their values while a graph runs.
namespace cutaway {

// Gives each bare symbol of `declared` that has no value yet its size in `actual`. Returns whether all else agrees.
bool try_bind(const Shape& declared, const Ints& actual, Bindings& bindings);

// The same for a tensor that stands for `value`. Throws where it does not fit.
void bind_sizes(Value value, DType dtype, const Ints& actual, Bindings& bindings);

// Binds the symbols of a ReadSizes node to the elements of its operand.
void bind_read_sizes(const Node& node, const Tensor& sizes, Bindings& bindings);

// The symbols that must have values before `graph` can run: those that none of its dynamic nodes binds. Sorted.
std::vector<std::string> free_symbols(const Graph& graph);

// Makes an error name the ONNX node behind `node`, unless it names one already.
void attribute_to(const Node& node, Error& error);

}  // namespace cutaway
