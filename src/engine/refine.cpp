#include "engine/refine.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "engine/test_bench.h"
#include "runtime/executor.h"
#include "runtime/layer_times.h"

namespace cutaway {
namespace {

using Layers = std::vector<size_t>;

// The layers of each choice that may change, those that take the most time first.
std::vector<Layers> contenders(const std::vector<Work>& work, const std::set<std::string>& keys) {
  std::map<std::string, Layers> by_key;
  for (size_t layer = 0; layer < work.size(); ++layer) {
    const Choice& choice = work[layer].choice;
    if (keys.contains(choice.key) && !runners_up(choice.trials).empty()) by_key[choice.key].push_back(layer);
  }
  std::vector<Layers> all;
  for (auto& [key, layers] : by_key) all.push_back(std::move(layers));
  std::ranges::stable_sort(all, std::greater(), [&](const Layers& layers) {
    return static_cast<double>(layers.size()) * *work[layers[0]].choice.trials[0].microseconds;
  });
  return all;
}

// Times two versions of a plan against each other.
class Duel {
 public:
  Duel(const Graph& graph, Device& device) : executor_(device) {
    for (const Value input : graph.inputs()) {
      inputs_.push_back(executor_.allocate(input.dtype(), to_ints(input.shape())));
      fill_randomly(executor_.stream(), inputs_.back().memory().get(), input.type(), /*positive=*/false,
                    inputs_.size());
    }
    for (const Output& output : graph.outputs()) {
      outputs_.push_back(executor_.allocate(output.value.dtype(), to_ints(output.value.shape())));
    }
  }

  // The milliseconds that `challenger` saves, or 0 unless that stands clear of the noise. They differ in `layers`.
  double gain(const std::shared_ptr<const Plan>& holder, const std::shared_ptr<const Plan>& challenger,
              const Layers& layers) {
    // The larger comes first, so that both get the one arena.
    if (challenger->arena_bytes > holder->arena_bytes) executor_.bind(challenger, inputs_, outputs_);
    const std::array plans{executor_.bind(holder, inputs_, outputs_), executor_.bind(challenger, inputs_, outputs_)};
    const std::vector<double> times = executor_.device().is_host() ? time_on_host(plans, layers) : time_replays(plans);
    executor_.forget_plans();

    std::vector<double> gains;
    for (size_t i = 0; i < times.size(); i += 2) gains.push_back(times[i] - times[i + 1]);
    const double typical = median(gains);
    for (double& one : gains) one = std::abs(one - typical);
    const double noise = 2 * median(gains) / std::sqrt(gains.size());
    const double least = (executor_.device().is_host() ? 0.02 : 0.001) * median(times);
    return typical > std::max(2 * noise, least) ? typical : 0;
  }

 private:
  using Pair = std::array<std::shared_ptr<BoundPlan>, 2>;

  // In turns, so that a drifting clock slows both alike.
  std::vector<double> time_replays(const Pair& plans) {
    constexpr double kMilliseconds = 24;
    Stream& stream = executor_.stream();
    const auto run = [&](int turn) { plans[turn % 2]->run(); };
    const double whole = stream.time_each(6, run).back();
    return stream.time_each(2 * static_cast<int>(std::clamp(kMilliseconds / 2 / whole, 8.0, 32.0)), run);
  }

  // Only the layers that differ are timed, as the others would only add noise.
  std::vector<double> time_on_host(const Pair& plans, const Layers& layers) {
    std::vector<double> sums(10);
    for (size_t turn = 0; turn < sums.size(); ++turn) {
      const BoundPlan& plan = *plans[turn % 2];
      const std::vector<double> times =
          executor_.stream().time_each(plan.layer_count(), [&](int layer) { plan.run_layers(layer, layer + 1); });
      for (const size_t layer : layers) sums[turn] += times[layer];
    }
    return sums;
  }

  Executor executor_;
  Arrays inputs_;
  Arrays outputs_;
};

size_t newly_read_bytes(const Group& group, const Step& before, const Step& after) {
  size_t bytes = 0;
  for (int i = 0; i < std::ssize(group.inputs); ++i) {
    if (after.reads_input(i) && !before.reads_input(i)) bytes += group.inputs[i].type().bytes();
  }
  return bytes;
}

}  // namespace

void refine_in_place(const Refinement& refinement, const Graph& graph, const Values& outputs, std::vector<Work>& work,
                     Steps& steps, Device& device, WeightStore& weights, Journal& journal) {
  constexpr size_t kMostExtraBytes = size_t{4} << 20;
  double milliseconds = 0;
  for (const Work& one : work)
    milliseconds += one.choice.trials.empty() ? 0 : one.choice.trials[0].microseconds.value_or(0) / 1e3;
  const std::vector<Layers> all = contenders(work, refinement.keys);
  if (all.empty() || work.size() < 2 || 30 * milliseconds > 1e3 * refinement.seconds) return;

  const Stopwatch clock;
  const auto plan_of = [&](const Steps& some) {
    return std::make_shared<Assembly>(assemble(graph, work, outputs, some, weights));
  };
  std::shared_ptr<const Plan> holder = plan_of(steps);
  Duel duel(graph, device);
  // A tactic that wants its weights in another layout is tried on only as many layers as take little more memory.
  const auto gain_by = [&](const Layers& layers, const std::string& tactic) {
    Steps others = steps;
    Layers changed;
    for (size_t bytes = 0; changed.size() < layers.size() && bytes < kMostExtraBytes;) {
      const size_t layer = changed.emplace_back(layers[changed.size()]);
      const size_t before = weights.bytes_placed();
      others[layer] = refinement.build(layer, tactic, /*is_final=*/false);
      if (!others[layer]) return 0.0;
      bytes += weights.bytes_placed() - before + newly_read_bytes(work[layer].group, *steps[layer], *others[layer]);
    }
    return duel.gain(holder, plan_of(others), changed) * static_cast<double>(layers.size()) /
           static_cast<double>(changed.size());
  };

  journal.begin("refining", static_cast<int>(all.size()));
  for (const Layers& layers : all) {
    for (const std::string& tactic : runners_up(work[layers[0]].choice.trials)) {
      const double gain = clock.seconds() < refinement.seconds ? gain_by(layers, tactic) : 0;
      if (gain == 0) continue;
      log_detail("in place, `{}` saves {:.2f} us over `{}` for {} x {}", tactic, 1e3 * gain,
                 work[layers[0]].choice.tactic, layers.size(), work[layers[0]].title);
      holder = nullptr;
      for (const size_t layer : layers) {
        steps[layer] = refinement.build(layer, tactic, /*is_final=*/true);
        ensure(steps[layer] != nullptr, "`{}` refuses a layer that it took before", tactic);
        Choice& choice = work[layer].choice;
        choice.tactic = tactic;
        for (Trial& trial : choice.trials) {
          if (trial.microseconds) trial.remark = trial.tactic == tactic ? "the fastest within the whole plan" : "";
        }
      }
      holder = plan_of(steps);
    }
    journal.advance();
  }
  log_detail("tried the runners-up of {} kinds of layer in place in {:.2f} s", all.size(), clock.seconds());
}

}  // namespace cutaway
