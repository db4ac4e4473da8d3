#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "engine/program.h"
#include "engine/watch/source_graph.h"
#include "onnx/import.h"

namespace cutaway {

// A model as one optimised graph. Most models have just one variant: see Deferral for the others.
class Variant {
 public:
  Variant(Graph graph, std::optional<Model> model, ImportOptions imported_with, const BuildOptions& options,
          Compiler& compiler);

  // For debugging: the graph as it was before any pass. With `all_tensors`, even those that nothing reads are kept.
  Graph import_again(bool all_tensors) const;
  const SourceGraph& source() const;

  // Puts what `check` says of the model at these sizes in place of a fault that was found in the optimised graph.
  void explain(Error& error, const Bindings& bindings) const;

  const ImportOptions import_options;
  const std::vector<TensorInfo> inputs;
  const std::vector<TensorInfo> outputs;

 private:
  std::optional<Model> model_;
  mutable Graph unoptimised_;  // With a model, it stays empty until source() needs it.
  mutable std::once_flag source_flag_;
  mutable std::optional<SourceGraph> source_;

 public:
  const Program program;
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
