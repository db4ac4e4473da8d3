#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "engine/code_store.h"
#include "engine/compiled_plan.h"
#include "engine/tuner.h"

namespace cutaway {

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
  void begin_build(double seconds);  // A second call does not renew the time.
  void end_build();

  // The graph must have no dynamic nodes, and no symbols that `bindings` lacks.
  // Layers that are just as in `previous`, a plan of the same graph, share its steps.
  std::shared_ptr<const CompiledPlan> compile(const Graph& graph, const Bindings& bindings,
                                              const CompiledPlan* previous = nullptr);

  Findings findings() const;
  bool adopt(const Findings& findings);  // Returns false, and takes nothing, if they hold for another machine.

 private:
  struct Task;

  std::string fingerprint() const;
  Choice* remembered(const std::string& key);
  void remember(const Choice& choice);  // The first for each key stands.
  std::string disk_key(const Choice& choice, const std::vector<Tactic>& tactics) const;
  bool recall(Contest& contest);
  void choose(std::vector<Contest>& contests, double share_of_time);
  void hold_contests(std::deque<Task>& tasks, double share_of_time);
  Task joint_task(const Task& first, const Task& second, bool keeps, std::vector<Tactic> tactics);
  std::shared_ptr<const Step> build_step(const Task& task, Choice& choice);
  void refine(const std::vector<const Task*>& tasks, CompiledPlan& plan, const Values& outputs, Steps& steps);
  Steps build_steps(const std::vector<const Task*>& tasks, std::vector<Work>& work, const CompiledPlan* previous);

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
  std::map<std::string, size_t> choice_positions_;  // By key.
  std::set<std::string> just_timed_;                // Keys of choices, for the plan in hand.
  bool is_building_ = false;
  std::optional<Tuner> tuner_;
};

}  // namespace cutaway
