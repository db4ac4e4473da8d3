#include "analysis/benchmark.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"

namespace cutaway {
namespace {

// Runs are queued in batches, since waiting after each would let a GPU fall idle. `rate` is a first guess at the
// runs in a second, which keeps each batch short.
Benchmark time_runs(Context& context, int least_runs, double least_seconds, double rate,
                    const std::function<void()>& after_batch) {
  constexpr double kMostRunsInBatch = 1000;
  constexpr double kBatchSeconds = 0.25;
  const Stopwatch watch;
  Benchmark result{.runs_per_second = rate};
  double batch = std::max(least_runs, 1);
  while (batch > 0) {
    const double most = std::clamp(kBatchSeconds * result.runs_per_second, 1.0, kMostRunsInBatch);
    const std::vector<double> times = context.time(static_cast<int>(std::min(batch, most)));
    if (after_batch) after_batch();
    result.milliseconds.insert(result.milliseconds.end(), times.begin(), times.end());
    const auto done = static_cast<double>(result.milliseconds.size());
    const double seconds = watch.seconds();
    result.runs_per_second = done / seconds;
    batch = std::max(least_runs - done, std::ceil((least_seconds - seconds) * result.runs_per_second));
  }
  return result;
}

}  // namespace

Benchmark benchmark(Context& context, const BenchmarkOptions& options, const std::function<void()>& after_batch) {
  const double rate = time_runs(context, 1, options.warmup_seconds, 0, after_batch).runs_per_second;
  Benchmark result = time_runs(context, options.iterations, options.seconds, rate, after_batch);
  context.wait();
  return result;
}

}  // namespace cutaway
