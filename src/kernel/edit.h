#pragma once

#include <functional>

#include "kernel/kernel.h"

// Changes to a kernel that keep what it computes.
namespace cutaway {

int append(Kernel& kernel, Instruction instruction);  // Returns its number.

void rewrite_indices(Instruction& instruction, const std::function<Index(const Index::Atom&)>& leaf);

// Makes it name instruction `numbers[i]` wherever it named instruction i.
void renumber(Instruction& instruction, const std::vector<int>& numbers);

// Keeps the stores, the checks of positions, and what those need.
void remove_dead_code(Kernel& kernel);

// Splits axes where that removes a division, and merges those that every index walks as one.
// At least one parallel axis remains, and only that one can have the extent 1.
void simplify_axes(Kernel& kernel);

}  // namespace cutaway
