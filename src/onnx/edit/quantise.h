#pragma once

#include <map>
#include <string>
#include <vector>

#include "onnx/edit/draft.h"

// Q/DQ in the form that runtimes fuse: u8 activations with a zero point, symmetric i8 weights with a scale for each
// output, and i32 biases.
namespace cutaway::edit {

// A Conv, Gemm or MatMul of the main graph, with constant f32 weights.
struct WeightedLayer {
  std::string node;
  std::string op_type;
  std::string input;
  std::string output;
};

struct ValueSpan {
  float low = 0;
  float high = 0;
};
using Spans = std::map<std::string, ValueSpan>;  // By tensor.

// Folds constants and raises the opset as far as is needed, and lists the layers.
std::vector<WeightedLayer> prepare_for_quantisation(Draft& draft);

// The tensors whose spans quantising these layers, or some of them, takes.
std::vector<std::string> tensors_to_calibrate(Draft& draft, const std::vector<WeightedLayer>& layers);

void quantise_layers(Draft& draft, const std::vector<WeightedLayer>& layers, const Spans& spans);

// Adds beside each layer a quantised twin on the same input, which nothing reads. Returns the twins' outputs.
std::vector<std::string> add_quantised_twins(Draft& draft, const std::vector<WeightedLayer>& layers,
                                             const Spans& spans);

}  // namespace cutaway::edit
