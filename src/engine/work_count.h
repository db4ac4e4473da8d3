#pragma once

#include "engine/description.h"
#include "ir/value.h"

namespace cutaway {

// Fills in the layer's operations, bytes and layouts, from the nodes between its inputs and its outputs.
void count_work(const Values& inputs, const Values& outputs, LayerInfo& layer);

}  // namespace cutaway
