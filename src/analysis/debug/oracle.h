#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/debug/explain.h"
#include "engine/engine.h"

namespace cutaway::debug {

// A source of the right values.
class Oracle {
 public:
  virtual ~Oracle() = default;

  virtual std::string description() const = 0;

  // Begins a run, in which no tensors but these will be asked for.
  virtual void begin(const std::set<std::string>& tensors) = 0;
  // In a loop, each call gives the next trip's value. Empty if it has none.
  virtual std::optional<Tensor> take(const std::string& tensor) = 0;
};

// It computes each tensor in fp32 when that is asked for, and forgets it when nothing else needs it.
// The graph must outlive it.
std::unique_ptr<Oracle> computing_oracle(const Graph& graph, std::vector<Tensor> inputs, bool reference_only);

// Tensors in a folder, as .npy or .pb files, or in an .npz. Names may be spelt as file_stem() or trtexec spell them.
std::unique_ptr<Oracle> saved_oracle(const std::string& path);

// Runs the model on ONNX Runtime's CPU provider, with its optimisations off, in $CUTAWAY_PYTHON or else python3.
std::unique_ptr<Oracle> onnxruntime_oracle(const Model& model, const Graph& graph, const std::vector<Tensor>& inputs);

}  // namespace cutaway::debug
