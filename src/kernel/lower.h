#pragma once

#include "kernel/cuts.h"
#include "kernel/group.h"

namespace cutaway {

// The fuser's last step: the group that computes the stored members of one nest.
Group lower(int nest, const Nests& nests, const Cuts& cuts);

}  // namespace cutaway
