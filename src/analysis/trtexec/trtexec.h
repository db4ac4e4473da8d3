#pragma once

#include <string>
#include <vector>

#include "base/diagnostic.h"

namespace cutaway::trtexec {

// Does what trtexec would with these arguments, and prints as it does. Returns 0 for PASSED and 1 for FAILED.
// `explain` is called within a `catch`.
int run(const std::vector<std::string>& words, Diagnostics (*explain)());

}  // namespace cutaway::trtexec
