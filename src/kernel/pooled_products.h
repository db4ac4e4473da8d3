#pragma once

#include "ir/rewriter.h"

namespace cutaway {

// matmul(mean(x), w)  =>  one reduction of x * w, where both are so small that a second launch would cost more than
// reading x once for each column. The head of a small classifier has this form.
Outcome merge_pool_into_product(Rewriter& rewriter, Value root);

}  // namespace cutaway
