#pragma once

#include <vector>

#include "backends/cuda/driver/gpu.h"

namespace cutaway::cuda {

// A plain kernel for attention, scan, scatter, sort, random numbers or a Fourier transform.
// Empty for other anchors, and for element types that C++ has no arithmetic for.
std::vector<Tactic> anchor_tactics(const Group& group, Gpu& gpu);

}  // namespace cutaway::cuda
