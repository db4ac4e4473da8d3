#pragma once

#include "backends/cpu/tile.h"

// The tile functions that are worth vector code. Each look-up gives null for the others.
namespace cutaway::cpu::simd {

TileFunction find_map(Fn fn, DType operands);  // A boolean is an i32 that is 0 or 1.
TileFunction find_fold(Fn fn, DType operand);  // For operands with a step of 1.

// For rows with steps of 1. A copy of f32 or i32 is also fast where it transposes, and takes any strides.
TileFunction find_conversion(DType from, DType to);

// For any strides, but that a result in f32 must have a step of 1.
TileFunction find_strided_conversion(DType from, DType to);

}  // namespace cutaway::cpu::simd
