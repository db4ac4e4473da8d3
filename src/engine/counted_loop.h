#pragma once

#include <optional>

#include "engine/program.h"
#include "ops/dynamic.h"
#include "runtime/executor.h"

namespace cutaway {

// A short cut for loops such as a recurrent layer's, whose trips take about as long as setting each of them up would.
// Every tensor keeps one address, so the body is bound once. It gives what run_loop() would, or runs nothing and gives
// nothing, unless the device is the host, the body is one plan that never ends the loop, and what it carries is small
// and keeps its shape.
std::optional<Arrays> run_counted_loop(const Loop& loop, const Program& body, const Arrays& operands, Bindings bindings,
                                       Compiler& compiler, Executor& executor, StagePlans& latest_plans);

}  // namespace cutaway
