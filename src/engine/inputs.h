#pragma once

#include <optional>
#include <vector>

#include "engine/description.h"
#include "engine/options.h"
#include "ir/graph.h"
#include "runtime/array.h"

// A model's inputs: checking them, assuming their sizes, and making them up.
namespace cutaway {

// Its position among `inputs`; `likely` is tried first. Throws input-name, with the names that there are.
size_t input_position(const std::vector<TensorInfo>& inputs, const std::string& name, size_t likely = 0);

// The symbols' values for these arrays. Throws unless the model takes their number, types and shapes.
Bindings bind_inputs(const std::vector<TensorInfo>& inputs, const Arrays& arrays);

struct PlannedSizes {
  Bindings bindings;
  std::vector<Ints> shapes;
  std::optional<Diagnostic> assumption;  // A note, if the model leaves sizes open and they were not given.
};

// Takes the given shapes, and assumes the sizes that they leave open. Each further guess is larger.
PlannedSizes plan_sizes(const std::vector<TensorInfo>& inputs, const NamedShapes& given, int guess = 0);
constexpr int kGuesses = 3;

// The sizes at each end of a range that is given. Those that an end leaves open stay as they are in `usual`.
std::vector<Bindings> range_ends(const std::vector<TensorInfo>& inputs, const NamedShapes& least,
                                 const NamedShapes& most, const Bindings& usual);

std::vector<Tensor> plausible_inputs(const Graph& graph, const std::vector<Ints>& shapes, uint64_t seed);

}  // namespace cutaway
