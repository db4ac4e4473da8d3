#pragma once

#include <map>
#include <string>

#include "kernel/group.h"
#include "runtime/step.h"

namespace cutaway::cuda {

using Answers = std::map<Value, Tensor>;

// Every value of the graph by the reference evaluator, on random inputs.
Answers reference_answers(const Graph& graph);

// Runs the step between guard bands, with poison in its outputs and its workspace: once directly, and then twice in a
// row from a recording, on other poison. Says what is wrong, or returns an empty string.
// A `tolerance` of less than that of an output's type has no effect.
std::string find_fault(const Step& step, const Group& group, const Answers& answers, Device& device,
                       double tolerance = 0);

}  // namespace cutaway::cuda
