#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "engine/program.h"
#include "onnx/import.h"

namespace cutaway {

// A model as one optimised graph. Most models have just one variant: see Deferral for the others.
struct Variant {
  Variant(Graph graph, ImportOptions imported_with, const BuildOptions& options, Compiler& compiler);

  ImportOptions import_options;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  Program program;
};

// Throws the import's errors, and passes its warnings on. The result has a graph or a deferral.
Imported import_or_throw(const Model& model, const ImportOptions& options, Journal& journal);

std::vector<TensorInfo> tensors_of(const std::vector<Deferral::Port>& ports);

// The variants of a model that has no graph until it meets its inputs. Safe to call from several threads.
class DeferredVariants {
 public:
  DeferredVariants(Model model, const Deferral& deferral, const BuildOptions& options, Compiler& compiler);

  // `read` brings an input to the host. It may be empty, and the result is then null if any elements are needed.
  std::shared_ptr<const Variant> find_or_make(const std::vector<Ints>& shapes,
                                              const std::function<Tensor(size_t)>& read);

 private:
  Model model_;
  std::vector<TensorInfo> inputs_;
  const BuildOptions& options_;
  Compiler& compiler_;
  std::mutex mutex_;
  std::list<std::shared_ptr<const Variant>> recent_;  // The latest first.
};

}  // namespace cutaway
