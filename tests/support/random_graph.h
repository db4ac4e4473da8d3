#pragma once

#include "ir/graph.h"

namespace cutaway {

// A static graph of about `steps` operators of every kind that fuses, with shared values and several outputs.
// Its data has the float type `dtype`. Every function in it is continuous, and values stay near 1.
Graph random_graph(uint64_t seed, int steps, DType dtype = DType::f32);

}  // namespace cutaway
