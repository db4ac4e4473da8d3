#pragma once

#include "ops/map.h"

namespace cutaway {

// A function of one or two numbers of type `dtype`, before its result is rounded or wrapped.
Scalar evaluate(Fn fn, DType dtype, Scalar x, Scalar y);

}  // namespace cutaway
