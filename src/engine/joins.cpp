#include "engine/joins.h"

#include <algorithm>
#include <map>

namespace cutaway {
namespace {

class ApartStep final : public Step {
 public:
  ApartStep(const Group& first, std::shared_ptr<const Step> first_step, const Group& second,
            std::shared_ptr<const Step> second_step, bool keeps)
      : first_(std::move(first_step)),
        second_(std::move(second_step)),
        second_inputs_(static_cast<int>(second.inputs.size())),
        between_(static_cast<int>(std::ranges::find(second.inputs, first.outputs[0]) - second.inputs.begin())),
        keeps_(keeps),
        between_bytes_(keeps ? 0 : round_up(first.outputs[0].type().bytes(), 256)) {}

  void run(const Launch& launch) const override {
    void* workspace = static_cast<std::byte*>(launch.workspace) + between_bytes_;
    std::vector<void*> inputs(launch.inputs.begin(), launch.inputs.begin() + second_inputs_);
    inputs[between_] = keeps_ ? launch.outputs.back() : launch.workspace;
    const std::span<void* const> outputs = launch.outputs.first(launch.outputs.size() - (keeps_ ? 1 : 0));
    first_->run(
        {launch.inputs.subspan(second_inputs_), {&inputs[between_], 1}, workspace, launch.stream, launch.fault_code});
    second_->run({inputs, outputs, workspace, launch.stream, launch.fault_code});
  }

  size_t workspace_bytes() const override {
    return between_bytes_ + std::max(first_->workspace_bytes(), second_->workspace_bytes());
  }
  bool reads_input(int position) const override {
    if (position >= second_inputs_) return first_->reads_input(position - second_inputs_);
    return second_->reads_input(position);
  }
  bool runs_on_host() const override { return first_->runs_on_host() || second_->runs_on_host(); }
  int kernel_count() const override { return first_->kernel_count() + second_->kernel_count(); }
  std::string source() const override { return first_->source() + second_->source(); }

 private:
  std::shared_ptr<const Step> first_;
  std::shared_ptr<const Step> second_;
  int second_inputs_;
  int between_;
  bool keeps_;
  size_t between_bytes_;
};

}  // namespace

std::vector<Join> possible_joins(const Schedule& schedule) {
  std::map<Value, int> reads;
  for (const Value output : schedule.outputs) ++reads[output];
  for (const Group& group : schedule.groups) {
    for (const Value input : group.inputs) ++reads[input];
  }
  std::map<Value, size_t> sole_output_of;
  std::vector<Join> joins;
  for (size_t index = 0; index < schedule.groups.size(); ++index) {
    const Group& group = schedule.groups[index];
    for (const Value input : group.inputs) {
      if (const auto maker = sole_output_of.extract(input))
        joins.push_back({.first = maker.mapped(), .second = index, .keeps = reads[input] > 1});
    }
    if (group.outputs.size() == 1) sole_output_of[group.outputs[0]] = index;
  }
  return joins;
}

// A group is the first of at most one join, so the joins form trees, where the best matching is found from the leaves.
std::vector<Join> best_joins(const std::vector<Join>& joins, size_t groups) {
  std::vector<double> surplus(groups);  // What is lost upstream if this group may not be a second.
  std::vector<const Join*> best(groups);
  for (const Join& join : joins) {
    if (const double net = join.gain - surplus[join.first]; net > surplus[join.second]) {
      surplus[join.second] = net;
      best[join.second] = &join;
    }
  }
  std::vector<Join> taken;
  for (size_t group = groups; group-- > 0;) {
    if (!best[group]) continue;
    taken.push_back(*best[group]);
    best[taken.back().first] = nullptr;
  }
  return taken;
}

Group joined_group(const Group& first, const Group& second, bool keeps) {
  Group group = second;
  if (keeps) group.outputs.push_back(first.outputs[0]);
  group.inputs.insert(group.inputs.end(), first.inputs.begin(), first.inputs.end());
  merge_into(group.origins, first.origins);
  return group;
}

std::unique_ptr<Step> run_apart(const Group& first, std::shared_ptr<const Step> first_step, const Group& second,
                                std::shared_ptr<const Step> second_step, bool keeps) {
  return std::make_unique<ApartStep>(first, std::move(first_step), second, std::move(second_step), keeps);
}

}  // namespace cutaway
