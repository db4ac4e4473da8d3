#pragma once

#include <optional>
#include <vector>

#include "engine/compiled_plan.h"

// A new size must be planned quickly, and most of its layers repeat each other or those of the size before.
namespace cutaway {

// Takes from `previous` the steps of layers that are the same there. The others are null.
Steps steps_from(const CompiledPlan& previous, const std::vector<Work>& work);

// For each layer that has no step yet, the first earlier one that has none either and is the same, if there is one.
std::vector<std::optional<size_t>> find_twins(const std::vector<Work>& work, const Steps& steps);

// Runs `step`. Profiles tell the layers of a plan apart by their steps, so no two may have the very same.
std::shared_ptr<const Step> twin_of(std::shared_ptr<const Step> step);

}  // namespace cutaway
