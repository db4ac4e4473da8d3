#pragma once

#include "ir/graph.h"

namespace cutaway::passes {

// For devices that multiply bytes: products of dequantised bytes and constant weights become products of u8 by i8,
// summed in i32, with the zero points and the scales applied to the sums. It must come before optimise(), which would
// fold such weights to floats.
void multiply_integers(Graph& graph);

}  // namespace cutaway::passes
