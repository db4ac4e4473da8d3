#pragma once

#include <functional>
#include <optional>

#include "onnx/target.h"

// Building the core Loop, for the operators that repeat something.
namespace cutaway::importer {

// What one trip gives.
struct Trip {
  Values carried;
  Values slices;    // Each is stacked along a new first axis.
  Value condition;  // Null means "go on".
};

// Adds one trip to `body`, and reads outer values through body.local(). It is called again if a carried shape changes.
using LoopBody = std::function<Trip(Target& body, Value trip, Value condition, const Values& carried)>;

// Thrown by the functions below if a carried value changes its rank, which a Loop cannot express.
struct RankChanges {};

// Both give the last carried values, then the stacked slices.
Values repeat_while(Target& outer, Value most_trips, Value condition, const Values& carried, const LoopBody& body);
Values repeat(Target& outer, const Size& trips, const Values& carried, const LoopBody& body);  // Unrolled, if few.

Value stacked(const Values& slices);

// `type` with a fresh symbol for each size that depends on a symbol made since the count stood at `first_symbol`.
Type seen_from_outside(Graph& outer, Type type, int first_symbol);

}  // namespace cutaway::importer
