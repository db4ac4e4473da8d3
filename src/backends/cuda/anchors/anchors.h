#pragma once

#include <optional>
#include <vector>

#include "backends/cuda/driver/gpu.h"

namespace cutaway::cuda {

// A plain kernel for attention, scan, scatter, sort, random numbers or a Fourier transform.
// Empty for other anchors, and for element types that C++ has no arithmetic for.
std::vector<Tactic> anchor_tactics(const Group& group, Gpu& gpu);

// For attention in half precision whose sizes vary and whose queries are few. One compiled kernel takes any number of
// keys, where those for the tensor cores have it built in.
std::optional<Tactic> decoding_tactic(const Group& group, Gpu& gpu);

}  // namespace cutaway::cuda
