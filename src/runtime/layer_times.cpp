#include "runtime/layer_times.h"

#include <algorithm>

#include "base/log.h"

namespace cutaway {
namespace {

// A round of prefixes takes as long as one run for each layer. Past this, layers are long enough for events.
constexpr double kLongestRoundMs = 700;
constexpr double kPrefixSeconds = 2;

std::vector<double> medians(const std::vector<std::vector<double>>& samples) {
  std::vector<double> result;
  for (const std::vector<double>& times : samples) result.push_back(median(times));
  return result;
}

std::vector<double> between_events(BoundPlan& plan, int runs) {
  std::vector<std::vector<double>> samples(plan.layer_count());
  for (int run = 0; run < runs; ++run) {
    plan.run();  // The host gets ahead of the device meanwhile, so that launching is not what gets timed.
    const std::vector<double> times =
        plan.stream().time_each(plan.layer_count(), [&](int layer) { plan.run_layers(layer, layer + 1); });
    for (size_t layer = 0; layer < times.size(); ++layer) samples[layer].push_back(times[layer]);
  }
  return medians(samples);
}

std::vector<double> by_prefixes(Stream& stream, const std::vector<std::unique_ptr<Recording>>& prefixes, int runs) {
  const int layers = static_cast<int>(prefixes.size());
  std::vector<std::vector<double>> samples(layers);
  const Stopwatch stopwatch;
  for (int run = 0; run < runs && (run < 3 || stopwatch.seconds() < kPrefixSeconds); ++run) {
    // A whole run before each prefix leaves the caches as they are in real use.
    const std::vector<double> times =
        stream.time_each(2 * layers, [&](int i) { prefixes[i % 2 == 0 ? layers - 1 : i / 2]->replay(); });
    for (int layer = 0; layer < layers; ++layer) samples[layer].push_back(times[2 * layer + 1]);
  }
  std::vector<double> times = medians(samples);
  double before = 0;
  for (double& time : times) {
    time = std::max(time - before, 0.0);
    before += time;
  }
  return times;
}

}  // namespace

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::vector<double> time_layers(BoundPlan& plan, int runs) {
  Stream& stream = plan.stream();
  plan.run();
  plan.run();
  const bool waits_for_host =
      std::ranges::any_of(plan.plan()->layers, [](const Layer& layer) { return layer.step->runs_on_host(); });
  if (waits_for_host || plan.layer_count() == 0 ||
      stream.time([&] { plan.run(); }) * plan.layer_count() > kLongestRoundMs) {
    return between_events(plan, runs);
  }
  std::vector<std::unique_ptr<Recording>> prefixes;
  for (int end = 1; end <= plan.layer_count(); ++end) {
    if (!prefixes.emplace_back(plan.record_layers(0, end))) return between_events(plan, runs);
  }
  return by_prefixes(stream, prefixes, runs);
}

}  // namespace cutaway
