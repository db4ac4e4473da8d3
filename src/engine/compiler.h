#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "engine/code_store.h"
#include "engine/tuner.h"
#include "runtime/plan.h"

namespace cutaway {

// A plan, with what it was made from.
struct CompiledPlan : Plan {
  Graph graph;
  Schedule schedule;            // One group for each layer.
  std::vector<Choice> choices;  // Likewise.
  std::map<Value, int> buffer_of;
};

// What an engine has learnt about one machine. Engine files carry it, as a cache.
struct Findings {
  std::string fingerprint;
  std::string machine;  // For people.
  std::vector<Choice> choices;
  CompiledCode code;
};

// Makes plans for one device. Safe to call from several threads, which take turns.
class Compiler {
 public:
  explicit Compiler(const BuildOptions& options);  // Opens the device.

  Device& device() const { return backend_->device(); }
  const std::string& device_reason() const { return device_reason_; }
  WeightStore& weights() { return weights_; }
  Journal& journal() { return journal_; }

  // While an engine is being built, choices and code are remembered, and tuned if `seconds` is positive.
  // Afterwards a plan only borrows from them, so that its speed and its bits depend on nothing but the engine.
  void begin_build(double seconds);
  void end_build();

  // The graph must have no dynamic nodes, and no symbols that `bindings` lacks.
  std::shared_ptr<const CompiledPlan> compile(const Graph& graph, const Bindings& bindings);

  Findings findings() const;
  bool adopt(const Findings& findings);  // Returns false, and takes nothing, if they hold for another machine.

 private:
  std::string fingerprint() const;
  std::string disk_key(const Contest& contest) const;
  bool recall(Contest& contest);
  void choose(std::vector<Contest>& contests);
  std::shared_ptr<const Step> build_step(const Group& group, Choice& choice);

  std::string forced_tactic_;
  Precision precision_;
  Journal journal_;
  DiskCache disk_;
  std::shared_ptr<CodeStore> code_;
  std::string device_reason_;
  std::unique_ptr<Backend> backend_;
  WeightStore weights_;

  mutable std::mutex mutex_;
  std::vector<Choice> choices_;
  bool is_building_ = false;
  std::optional<Tuner> tuner_;
};

// The ONNX node behind a layer's fault code.
std::optional<SourceNode> node_of_fault(const Provenance& provenance, int32_t code);

}  // namespace cutaway
