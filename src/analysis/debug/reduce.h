#pragma once

#include <functional>
#include <string>

#include "analysis/inputs.h"
#include "onnx/model.h"

namespace cutaway::debug {

// A model with its inputs, in order.
struct Case {
  Model model;
  NamedTensors inputs;

  std::vector<Tensor> tensors() const;
  void save(const std::string& folder) const;  // As model.onnx, input_0.npy, input_1.npy, ...
};

// With the inputs in `files`, or else with made-up ones. The model need not be valid.
Case open_case(const Model& model, const InputFiles& files, const NamedShapes& shapes, Diagnostics& notes);

// Says how a case fails, or nothing if it does not. A smaller case counts only if the words are the same.
using Failure = std::function<std::string(const Case&)>;

// Takes nodes away for as long as the failure stays. What they computed becomes an input, with its right values.
// Throws nothing-fails if the case does not fail to begin with.
Case reduce(Case whole, const Failure& failure, const std::function<void(const Progress&)>& progress);

// Runs a shell command, which fails by its exit status. `{model}` and `{inputs}` in it become the paths of the file and
// of the folder. With no `{model}`, that path is added at the end.
Failure failure_of_command(const std::string& command, const std::function<void(const Progress&)>& progress);

// Imported for the case's inputs, on which its graph may depend.
Graph import_for(const Case& given);

}  // namespace cutaway::debug
