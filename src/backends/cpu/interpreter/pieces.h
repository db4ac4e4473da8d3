#pragma once

#include <vector>

#include "kernel/kernel.h"

namespace cutaway::cpu {

// Kernels that together do what `kernel` does, cut where its guards change along a parallel axis. A concatenation then
// reads only one part in each, where the whole would load every part and select among them.
std::vector<Kernel> cut_at_guards(const Kernel& kernel);

}  // namespace cutaway::cpu
