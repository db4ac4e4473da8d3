#pragma once

// The one header to include. docs/cpp.md is its manual.

#include "cutaway/command.h"
#include "cutaway/engine.h"
#include "cutaway/error.h"
#include "cutaway/network.h"
#include "cutaway/operators.h"
#include "cutaway/tensor.h"

namespace cutaway {
using namespace v1;
}  // namespace cutaway
