#pragma once

#include "ir/rewriter.h"

namespace cutaway {

// A long reduction with few results would keep only a few of a device's `processors` busy. This makes two of it:
// one over each of many pieces, and a short one over those results.
void split_long_reductions(Rewriter& rewriter, int processors);

}  // namespace cutaway
