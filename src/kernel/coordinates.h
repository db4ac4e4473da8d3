#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"
#include "kernel/index.h"

// Data movement as index arithmetic.
namespace cutaway {

using Coordinates = std::vector<Index>;  // One for each axis of a value.

inline Ints sizes_of(Value value) { return to_ints(value.shape()); }
int64_t count_of(Value value);

Coordinates axes_over(const Ints& extents, int first_axis = 0);
Index flattened(const Coordinates& at, const Ints& sizes);
Coordinates unflattened(const Index& element, const Ints& sizes);

// Where an operand of these sizes is read, when it is broadcast to a result that is computed at `at`.
Coordinates unbroadcast(const Coordinates& at, const Ints& sizes);

// Each reshape that mixes axes multiplies an index's terms. One this long is not to be taken through more.
bool is_intricate(const Index& index);

Value without_reshapes(Value value);

// Whether each element is one of operand 0, chosen by its position alone.
bool only_moves(Value value);
Coordinates operand_coordinates(Value moved, const Coordinates& at);

}  // namespace cutaway
