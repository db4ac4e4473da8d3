#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/diagnostic.h"
#include "ir/graph.h"
#include "onnx/model.h"

// The import, which is also the check: building the graph runs every rule.
namespace cutaway {

enum class Purpose : uint8_t {
  run,    // Nodes out of order are sorted, with a warning. An operator that cannot run is an error.
  check,  // Nodes out of order are an error. An operator that cannot run is a warning.
};

struct ImportOptions {
  Purpose purpose = Purpose::run;
  // Sizes for some inputs, by name. They replace the symbols that they meet, in every input.
  std::vector<std::pair<std::string, Ints>> shapes;
  // An input `x` that is a sequence becomes the inputs `x.0`, `x.1` and so on, as far as they are named here or above.
  // Of these shapes only the ranks count.
  std::vector<std::pair<std::string, Ints>> items;
  // The elements of some inputs, by name. The graph still takes these inputs, but is right for these values only.
  std::vector<NamedTensor> values;
  bool all_tensors_are_outputs = false;  // For debugging: so none is dropped, not even shape arithmetic.
  bool keep_types = false;               // Fills Imported::types and Imported::constants.
};

// Ranks, axes and steps are fixed in a graph. A few models leave one of them to their inputs: they have no graph until
// they are imported again with `shapes` for every input and `values` for `decisive_inputs`. That may ask for more.
struct Deferral {
  struct Port {
    std::string name;
    DType dtype = DType::f32;
    std::optional<Shape> shape;  // As declared. Empty if even the rank is open.
  };

  std::string reason;  // "node `x` needs the elements of `axes`"
  std::vector<std::string> decisive_inputs;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

struct Imported {
  // Absent after an error, a deferral, or an operator that cannot run. Inputs and outputs are in the model's order,
  // without the inputs that have an initializer. Each size of an input is a number or a bare symbol.
  std::optional<Graph> graph;
  Diagnostics diagnostics;  // Every independent fault, in the order of the nodes.
  std::optional<Deferral> deferral;

  // By ONNX name, subgraphs included, for each tensor whose type could be inferred, even if there are errors.
  std::unordered_map<std::string, Type> types;
  // The tensors that no input affects, with their elements if those are stored or few.
  std::unordered_map<std::string, std::optional<Tensor>> constants;
};

// Reports the model's faults in the result, and never throws them.
Imported import_model(const Model& model, const ImportOptions& options = {});

}  // namespace cutaway
