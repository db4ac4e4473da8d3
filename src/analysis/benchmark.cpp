#include "analysis/benchmark.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "report/report.h"

namespace cutaway {
namespace {

// Runs are queued in batches, since waiting after each would let a GPU fall idle.
Benchmark time_runs(Context& context, int least_runs, double least_seconds) {
  constexpr double kLongestBatch = 1000;
  const Stopwatch watch;
  Benchmark result;
  double batch = std::max(least_runs, 1);
  while (batch > 0) {
    const std::vector<double> times = context.time(static_cast<int>(std::min(batch, kLongestBatch)));
    result.milliseconds.insert(result.milliseconds.end(), times.begin(), times.end());
    const auto done = static_cast<double>(result.milliseconds.size());
    const double seconds = watch.seconds();
    result.runs_per_second = done / seconds;
    batch = std::max(least_runs - done, std::ceil((least_seconds - seconds) * result.runs_per_second));
  }
  return result;
}

}  // namespace

Latency latency_of(std::vector<double> milliseconds) {
  const auto [min, median, mean, p90, p99, max] = report::statistics_of(std::move(milliseconds));
  return {min.value(), *median, *mean, *p90, *p99, *max};
}

Json to_json(const Latency& latency) {
  return Json::object({{"min", latency.min},
                       {"median", latency.median},
                       {"mean", latency.mean},
                       {"p90", latency.p90},
                       {"p99", latency.p99},
                       {"max", latency.max}});
}

Benchmark benchmark(Context& context, const BenchmarkOptions& options) {
  time_runs(context, 1, options.warmup_seconds);
  Benchmark result = time_runs(context, options.iterations, options.seconds);
  context.wait();
  return result;
}

}  // namespace cutaway
