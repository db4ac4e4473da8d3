#include "engine/shared_steps.h"

#include <map>
#include <tuple>

namespace cutaway {
namespace {

// All that a step depends on: what it computes, how, and on which constants.
using Key = std::tuple<std::string, std::string, std::vector<const std::byte*>>;

Key key_of(const Work& work) {
  std::vector<const std::byte*> constants;
  for (const Value input : work.group.inputs) {
    if (const auto* constant = input.as<Constant>()) constants.push_back(constant->tensor.data());
  }
  return {work.choice.key, work.choice.tactic, std::move(constants)};
}

class TwinStep final : public Step {
 public:
  explicit TwinStep(std::shared_ptr<const Step> step) : step_(std::move(step)) {}

  void run(const Launch& launch) const override { step_->run(launch); }
  size_t workspace_bytes() const override { return step_->workspace_bytes(); }
  bool reads_input(int position) const override { return step_->reads_input(position); }
  bool runs_on_host() const override { return step_->runs_on_host(); }
  int kernel_count() const override { return step_->kernel_count(); }
  std::string source() const override { return step_->source(); }

 private:
  std::shared_ptr<const Step> step_;
};

}  // namespace

Steps steps_from(const CompiledPlan& previous, const std::vector<Work>& work) {
  std::multimap<Key, std::shared_ptr<const Step>> spare;
  for (size_t layer = 0; layer < previous.work.size(); ++layer) {
    spare.emplace(key_of(previous.work[layer]), previous.layers[layer].step);
  }
  Steps steps;
  for (const Work& one : work) {
    const auto same = spare.extract(key_of(one));
    steps.push_back(same ? same.mapped() : nullptr);
  }
  return steps;
}

std::vector<std::optional<size_t>> find_twins(const std::vector<Work>& work, const Steps& steps) {
  std::map<Key, size_t> firsts;
  std::vector<std::optional<size_t>> twins(work.size());
  for (size_t layer = 0; layer < work.size(); ++layer) {
    if (steps[layer]) continue;
    if (const auto [first, is_new] = firsts.try_emplace(key_of(work[layer]), layer); !is_new)
      twins[layer] = first->second;
  }
  return twins;
}

std::shared_ptr<const Step> twin_of(std::shared_ptr<const Step> step) {
  return std::make_shared<TwinStep>(std::move(step));
}

}  // namespace cutaway
