#pragma once

#include <vector>

#include "kernel/kernel.h"

// A concatenation is a chain of selects among guarded loads. It is printed as one load through a chosen address.
namespace cutaway::cuda {

struct Choice {
  Instruction load;
  Index further;  // How many buffers after the load's own to read. Equal parts in successive buffers are one choice.
};

// The loads that an instruction chooses among, if that is all it does: one for a plain load, and otherwise none.
// Where the guards of several hold, the last wins. Where none does, the first gives its `value`.
std::vector<Choice> choices_of(const Kernel& kernel, int instruction);

}  // namespace cutaway::cuda
