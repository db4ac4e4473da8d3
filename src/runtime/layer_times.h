#pragma once

#include <vector>

#include "runtime/bound_plan.h"

namespace cutaway {

double median(std::vector<double> values);

// Each layer's median milliseconds, over at most `runs` runs.
//
// Short GPU kernels overlap their neighbours, and an event between two of them costs as much as one does. So there a
// layer's time is what it adds to a recording of the layers before it, and the times sum to that of the whole plan.
std::vector<double> time_layers(BoundPlan& plan, int runs);

}  // namespace cutaway
