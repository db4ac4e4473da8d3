#pragma once

#include <memory>
#include <vector>

#include "backends/backend.h"

// Pairs of groups that a back end may run as one layer: see Backend::joint_tactics().
namespace cutaway {

struct Join {
  size_t first;  // Positions in the schedule.
  size_t second;
  double gain = 0;     // Over running them apart.
  bool keeps = false;  // Whether the tensor between them is needed afterwards.
};

// Each pair where the first has one output, and the second is the earliest to read it. In the order of the second.
std::vector<Join> possible_joins(const Schedule& schedule);

// The joins with the largest total gain, no two of which share a group. They must be in the order of the second.
std::vector<Join> best_joins(const std::vector<Join>& joins, size_t groups);

// The second group, with the first's inputs after its own, its output too if that is kept, and the origins of both.
Group joined_group(const Group& first, const Group& second, bool keeps);

// A step for that group which runs the two in turn, with the tensor between them in its workspace unless it is kept.
std::unique_ptr<Step> run_apart(const Group& first, std::shared_ptr<const Step> first_step, const Group& second,
                                std::shared_ptr<const Step> second_step, bool keeps);

}  // namespace cutaway
