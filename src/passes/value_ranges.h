#pragma once

#include <vector>

#include "ir/graph.h"

namespace cutaway::passes {

// What is known about an f32 value, for deciding whether half precision can hold it. Later kinds are more delicate.
enum class Range : uint8_t {
  weight,      // Made from constants that fit. It takes the type that its readers want.
  activation,  // The result of a product or of a bounded function, and what plain arithmetic makes of that.
  unknown,     // An input, a sum, a quotient, or what an epsilon went into. Only a product narrows it.
  exact,       // Made from integers, such as positions, where every digit counts.
  large,       // A mask, a square or an exponential, which may overflow.
};

bool is_product(const Node& node);  // It has a kernel that runs on tensor cores.

// Whether half precision would spoil an operand of this product.
bool needs_f32(const Node& product, const std::vector<Range>& ranges, DType half);

// By node id. Values of other types than f32 are `unknown`.
std::vector<Range> value_ranges(const Graph& graph, DType half);

}  // namespace cutaway::passes
