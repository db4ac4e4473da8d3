#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cutaway/error.h"
#include "cutaway/tensor.h"

namespace cutaway::v1 {

using Shapes = std::map<std::string, Shape>;  // By input name.

// An ONNX node.
struct NetworkLayer {
  std::string name;                 // For an unnamed node, its first output.
  std::string type;                 // "Conv"
  std::vector<std::string> inputs;  // An empty name stands for one that is left out, here and in `outputs`.
  std::vector<std::string> outputs;
};

// An ONNX model, which may still hold faults. Its weights are not read until it is built.
class CUTAWAY_API Network {
 public:
  static Network load(const std::string& path);
  static Network from_bytes(std::string_view onnx);  // Copies them.

  std::vector<NetworkLayer> layers() const;  // Of the main graph, in the model's order.

  // These leave out a tensor whose type cannot be inferred, as happens after a fault.
  std::vector<TensorInfo> inputs() const;  // Without those that have an initializer.
  std::vector<TensorInfo> outputs() const;
  std::vector<TensorInfo> tensors() const;  // Inputs, initializers, then each layer's outputs.

  std::vector<std::string> external_files() const;  // Those that hold its weights, relative to its folder.

  // Every fault, and what may bite later. For a TensorRT target or a DLA, see run_command().
  std::vector<Diagnostic> check(const Shapes& shapes = {}) const;

  void save(const std::string& path) const;  // As ONNX. External data goes into `path` + ".data".

  void rename_tensor(const std::string& from, const std::string& to);  // Its mark follows it. No file changes.

  // Marks tensors, by name or glob, for a context's debug listener. Marks are saved in the engine and change no kernel.
  void mark_debug(const std::string& tensor);
  void unmark_debug(const std::string& tensor);
  bool is_debug_tensor(const std::string& tensor) const;

 private:
  friend struct Access;
  struct State;
  Network() = default;
  std::shared_ptr<State> state_;
  std::set<std::string> marks_;
};

}  // namespace cutaway::v1
