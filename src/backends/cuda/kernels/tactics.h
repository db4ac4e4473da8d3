#pragma once

#include <string>
#include <vector>

#include "backends/cuda/driver/gpu.h"

// The hand-written kernels: tensor-core products and convolutions, depthwise convolution, and attention.
namespace cutaway::cuda {

// The likely fastest first. Empty where none of them suits the group.
std::vector<Tactic> handwritten_tactics(const Group& group, Gpu& gpu);
std::vector<Tactic> handwritten_joint_tactics(const Group& first, const Group& second, Gpu& gpu);
std::vector<Tactic> handwritten_keeping_tactics(const Group& first, const Group& second, Gpu& gpu);

// CUTAWAY_SKIP_TACTICS: globs, between commas, for the names that those two leave out.
std::string skipped_tactics();

// Whether one of them reads this operand where it lies, though it is strided or of a wider type.
bool handwritten_reads_in_place(const Node& anchor, int operand, const View& view, const Target& target);

// Whether one of them computes this attention.
bool has_handwritten_attention(const Node& attention, const Target& target);

}  // namespace cutaway::cuda
