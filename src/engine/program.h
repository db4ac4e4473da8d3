#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "engine/compiler.h"
#include "runtime/array.h"

namespace cutaway {

class Program;

// A stretch of a graph that needs no decision from the host, and the dynamic node that follows it.
class Stage {
 public:
  Graph graph;     // It has no outputs if two dynamic nodes follow each other directly.
  Values inputs;   // In the program's graph.
  Values outputs;  // Likewise.
  const Node* driven = nullptr;
  std::vector<std::unique_ptr<Program>> subprograms;  // An If's branches, or a Loop's body.
  Values dying;                                       // What nothing reads after this stage.

  bool is_sized_by(const Bindings& bindings) const;

  // From a cache of the plans that were used last. Safe to call from several threads.
  std::shared_ptr<const CompiledPlan> plan_for(const Bindings& bindings, Compiler& compiler) const;

 private:
  friend class Program;
  using Cached = std::pair<Bindings, std::shared_ptr<const CompiledPlan>>;

  std::vector<std::string> symbols_;
  mutable std::mutex cache_mutex_;
  mutable std::mutex compile_mutex_;
  mutable std::list<Cached> cache_;  // The latest first.
};

using StagePlans = std::map<const Stage*, std::shared_ptr<const CompiledPlan>>;

// A graph with symbolic sizes, split into stages at its dynamic nodes.
class Program {
 public:
  Program(std::shared_ptr<const Graph> graph, WeightStore& weights);

  const Graph& graph() const { return *graph_; }
  const std::list<Stage>& stages() const { return stages_; }

  // The one stage, if its outputs are the graph's. Running the program is then running one plan.
  const Stage* only_stage() const;

  // Where each input of the first stage stands among the graph's.
  const std::vector<size_t>& positions_of_first_inputs() const { return positions_of_first_inputs_; }

  // A value that no stage computes, but that a dynamic node reads or the graph returns.
  Array source(Value value, const Bindings& bindings) const;

  // Compiles the stages, nested ones too, whose sizes follow from `bindings`.
  void plan_ahead(const Bindings& bindings, Compiler& compiler, StagePlans& plans) const;

 private:
  void place_sources(const Values& values, WeightStore& weights);

  std::shared_ptr<const Graph> graph_;
  std::list<Stage> stages_;
  std::vector<size_t> positions_of_first_inputs_;
  std::map<Value, Array> constants_;
};

}  // namespace cutaway
