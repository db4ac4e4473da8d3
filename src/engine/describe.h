#pragma once

#include <map>
#include <vector>

#include "engine/description.h"
#include "engine/runner.h"

namespace cutaway {

struct StageTimes {
  std::vector<double> layers;  // In milliseconds.
  double driven = 0;
};
using ProgramTimes = std::map<const Stage*, StageTimes>;

// A stage that is not in `plans` appears as one layer. Layers get times if `times` is given.
Description describe(const Program& program, const StagePlans& plans, const Bindings& bindings,
                     const ProgramTimes* times = nullptr);

// Medians over `runs` runs. A layer inside a loop gets the sum of its trips.
ProgramTimes time_program(Runner& runner, const Program& program, const Arrays& inputs, int runs);

}  // namespace cutaway
