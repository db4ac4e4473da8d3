#include "engine/describe.h"

#include <algorithm>
#include <map>
#include <set>

#include "engine/work_count.h"
#include "ops/device_call.h"
#include "runtime/layer_times.h"

namespace cutaway {
namespace {

// A layout change is no reason to hide a tensor's name.
std::string name_of(Value value) {
  const auto& aliases = value.node().aliases();
  const auto first = std::ranges::find(aliases, value.index(), &Alias::result);
  return value.name().starts_with('%') && first != aliases.end() ? first->tensor : value.name();
}

class Describer {
 public:
  Describer(const StagePlans& plans, const Bindings& bindings, const ProgramTimes* times, const Provenance& provenance)
      : plans_(plans),
        bindings_(bindings),
        times_(times),
        provenance_(provenance),
        fates_(provenance.fates),
        misses_(provenance.misses) {}

  TensorInfo info(const std::string& name, const Type& type) const {
    return {name, {type.dtype, substituted(type.shape, bindings_)}};
  }

  void add(const Program& program) {
    for (const Stage& stage : program.stages()) {
      if (const auto plan = plans_.find(&stage); plan != plans_.end()) {
        add_plan(stage, *plan->second);
      } else if (!stage.outputs.empty()) {
        Origins origins;
        for (const Node* node : stage.graph.nodes()) merge_into(origins, node->origins());
        add_layer("planned when it runs", origins, stage.inputs, stage.outputs);
      }
      if (!stage.driven) continue;
      const Node& node = *stage.driven;
      LayerInfo& layer = add_layer(std::string(node.op().name()), node.origins(), node.operands(), node.results());
      layer.runs_on_host = !device_call_of(node.op());
      layer.tactic = layer.runs_on_host ? "host" : "plug-in";
      if (const StageTimes* times = times_of(stage)) layer.milliseconds = times->driven;
      for (const std::unique_ptr<Program>& subprogram : stage.subprograms) add(*subprogram);
    }
  }

  Description finish() && {
    for (int node = 0; node < std::ssize(provenance_.nodes()); ++node) {
      if (claimed_.contains(node)) continue;
      result_.fates.push_back({provenance_.nodes()[node], fates_.contains(node) ? fates_[node] : "needs no work"});
    }
    for (const Miss& miss : misses_) result_.misses.push_back({miss.rule, sources(miss.origins), miss.reason});
    return std::move(result_);
  }

 private:
  const StageTimes* times_of(const Stage& stage) const {
    return times_ && times_->contains(&stage) ? &times_->at(&stage) : nullptr;
  }

  std::vector<SourceNode> sources(const Origins& origins) const {
    std::vector<SourceNode> nodes;
    for (const int origin : origins) nodes.push_back(provenance_.nodes()[origin]);
    return nodes;
  }

  LayerInfo& add_layer(std::string title, const Origins& origins, const Values& inputs, const Values& outputs) {
    LayerInfo& layer = result_.layers.emplace_back(LayerInfo{.title = std::move(title), .nodes = sources(origins)});
    for (const Value input : inputs) layer.inputs.push_back(info(name_of(input), input.type()));
    for (const Value output : outputs) layer.outputs.push_back(info(name_of(output), output.type()));
    claimed_.insert(origins.begin(), origins.end());
    return layer;
  }

  void add_plan(const Stage& stage, const CompiledPlan& plan) {
    const StageTimes* times = times_of(stage);
    for (size_t index = 0; index < plan.layers.size(); ++index) {
      const auto& [group, title, choice, internal] = plan.work[index];
      Values inputs = group.inputs;
      std::erase(inputs, internal);
      const Step& step = *plan.layers[index].step;
      LayerInfo& layer = add_layer(title, group.origins, inputs, group.outputs);
      layer.tactic = choice.tactic;
      layer.chosen_by = choice.chosen_by;
      layer.trials = choice.trials;
      layer.source = step.source();
      layer.step = &step;
      count_work(inputs, group.outputs, layer);
      layer.kernel_count = step.kernel_count();
      layer.workspace_bytes = step.workspace_bytes();
      layer.runs_on_host = step.runs_on_host();
      if (times && index < times->layers.size()) layer.milliseconds = times->layers[index];
      for (const Value input : group.inputs) {
        const auto* constant = input.as<Constant>();
        if (constant && weights_.insert(constant->tensor.data()).second)
          result_.weight_bytes += constant->tensor.bytes();
      }
    }
    result_.activation_bytes = std::max(result_.activation_bytes, plan.arena_bytes);

    const Provenance& own = plan.graph.provenance();
    for (const auto& [node, fate] : own.fates) fates_[node] = fate;
    misses_.insert(own.misses.begin(), own.misses.end());
  }

  const StagePlans& plans_;
  const Bindings& bindings_;
  const ProgramTimes* times_;
  const Provenance& provenance_;
  std::map<int, std::string> fates_;
  std::set<Miss> misses_;
  std::set<int> claimed_;
  std::set<const std::byte*> weights_;
  Description result_;
};

// Sums the times of one run. An If or a Loop gets none of its own, as its layers have theirs.
class Timer final : public Observer {
 public:
  explicit Timer(Stream& stream) : stream_(stream) {}

  void run(const Stage& stage, const CompiledPlan& /*plan*/, BoundPlan& bound, const Bindings& /*bindings*/) override {
    const std::vector<double> now =
        stream_.time_each(bound.layer_count(), [&](int layer) { bound.run_layers(layer, layer + 1); });
    std::vector<double>& sums = times[&stage].layers;
    sums.resize(now.size());
    for (size_t layer = 0; layer < now.size(); ++layer) sums[layer] += now[layer];
  }
  void before_driven(const Stage& /*stage*/) override { clock_ = {}; }
  void after_driven(const Stage& stage, const Arrays& /*results*/, const Bindings& /*bindings*/) override {
    times[&stage].driven += stage.subprograms.empty() ? 1e3 * clock_.seconds() : 0;
  }

  ProgramTimes times;

 private:
  Stream& stream_;
  Stopwatch clock_;
};

}  // namespace

Description describe(const Program& program, const StagePlans& plans, const Bindings& bindings,
                     const ProgramTimes* times) {
  const Graph& graph = program.graph();
  Describer describer(plans, bindings, times, graph.provenance());
  describer.add(program);
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  for (const Value input : graph.inputs()) inputs.push_back(describer.info(input.as<Input>()->tensor, input.type()));
  for (const Output& output : graph.outputs()) outputs.push_back(describer.info(output.tensor, output.value.type()));
  Description description = std::move(describer).finish();
  description.inputs = std::move(inputs);
  description.outputs = std::move(outputs);
  return description;
}

ProgramTimes time_program(Runner& runner, const Program& program, const Arrays& inputs, int runs) {
  std::map<const Stage*, std::vector<StageTimes>> samples;
  for (int run = 0; run < runs; ++run) {
    Timer timer(runner.executor().stream());
    runner.run(program, inputs, {}, &timer);
    for (auto& [stage, times] : timer.times) samples[stage].push_back(std::move(times));
  }
  ProgramTimes result;
  for (const auto& [stage, all] : samples) {
    const auto median_of = [&](const auto& pick) {
      std::vector<double> values;
      for (const StageTimes& times : all) values.push_back(pick(times));
      return median(values);
    };
    StageTimes& times = result[stage];
    times.driven = median_of([](const StageTimes& one) { return one.driven; });
    for (size_t layer = 0; layer < all.back().layers.size(); ++layer) {
      times.layers.push_back(
          median_of([&](const StageTimes& one) { return layer < one.layers.size() ? one.layers[layer] : 0; }));
    }
  }
  return result;
}

}  // namespace cutaway
