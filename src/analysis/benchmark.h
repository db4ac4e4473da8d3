#pragma once

#include <functional>
#include <vector>

#include "engine/engine.h"

namespace cutaway {

// Each phase makes at least one run.
struct BenchmarkOptions {
  double warmup_seconds = 0.2;
  double seconds = 2;  // Timing goes on until both this and `iterations` are reached.
  int iterations = 10;
};

struct Benchmark {
  std::vector<double> milliseconds;  // The device's time for each run. Inputs and outputs stay on the device.
  double runs_per_second = 0;        // By the host's clock.
};

// Times runs on the inputs that the context has. `after_batch` is a sign of life: it is called a few times a second,
// or after each run if they take longer.
Benchmark benchmark(Context& context, const BenchmarkOptions& options,
                    const std::function<void()>& after_batch = nullptr);

}  // namespace cutaway
