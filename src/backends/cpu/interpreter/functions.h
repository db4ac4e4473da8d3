#pragma once

#include "backends/cpu/tile.h"

// A tile function for every operation and element type: vector code, a plain loop, or else the reference evaluator's.
namespace cutaway::cpu {

// The type that values of `dtype` are computed in: f32, f64, i32, i64 or u64.
DType lane_type(DType dtype);

TileFunction map_function(Fn fn, DType lanes);
TileFunction fold_function(Fn fn, DType lanes, bool unit_step);
TileFunction conversion_function(DType from, DType to, bool unit_steps);

}  // namespace cutaway::cpu
