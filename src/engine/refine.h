#pragma once

#include <functional>
#include <set>

#include "engine/compiled_plan.h"
#include "engine/journal.h"

namespace cutaway {

// The tuner's last round. On its own, a tactic finds its weights in the cache and overlaps only with itself. So the
// runners-up of the layers that take the most time are tried inside the whole plan, where one may be clearly faster.
struct Refinement {
  // A step for one layer by the named tactic, or null. With `is_final` it is for the finished plan.
  std::function<std::shared_ptr<const Step>(size_t layer, const std::string& tactic, bool is_final)> build;
  std::set<std::string> keys;  // Of the choices that may change.
  double seconds = 0;
};

// Changes `steps` and the choices in `work`.
void refine_in_place(const Refinement& refinement, const Graph& graph, const Values& outputs, std::vector<Work>& work,
                     Steps& steps, Device& device, WeightStore& weights, Journal& journal);

}  // namespace cutaway
