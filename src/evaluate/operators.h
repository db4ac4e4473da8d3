#pragma once

#include <vector>

#include "ops/builder.h"

// The meaning of each operator with one result. The operands have passed its type rule, which gave `shape`.
namespace cutaway::evaluation {

using Tensors = std::vector<Tensor>;

// map.cpp
Tensor compute(const Map& op, const Tensors& in, const Ints& shape);
Tensor compute(const Cast& op, const Tensors& in, const Ints& shape);

// movement.cpp
Tensor compute(const Reshape& op, const Tensors& in, const Ints& shape);
Tensor compute(const Transpose& op, const Tensors& in, const Ints& shape);
Tensor compute(const Broadcast& op, const Tensors& in, const Ints& shape);
Tensor compute(const Slice& op, const Tensors& in, const Ints& shape);
Tensor compute(const Pad& op, const Tensors& in, const Ints& shape);
Tensor compute(const Concat& op, const Tensors& in, const Ints& shape);
Tensor broadcast_to(const Tensor& x, const Ints& shape);

// indexing.cpp
Tensor compute(const Gather& op, const Tensors& in, const Ints& shape);
Tensor compute(const GatherElements& op, const Tensors& in, const Ints& shape);
Tensor compute(const Scatter& op, const Tensors& in, const Ints& shape);
Tensor compute(const Sort& op, const Tensors& in, const Ints& shape);

// reduce.cpp
Tensor compute(const Reduce& op, const Tensors& in, const Ints& shape);
Tensor compute(const Scan& op, const Tensors& in, const Ints& shape);
Tensor compute(const Fourier& op, const Tensors& in, const Ints& shape);

// linear.cpp
Tensor compute(const MatMul& op, const Tensors& in, const Ints& shape);
Tensor compute(const Conv& op, const Tensors& in, const Ints& shape);
Tensor compute(const ConvTranspose& op, const Tensors& in, const Ints& shape);
Tensor compute(const Pool& op, const Tensors& in, const Ints& shape);

// generate.cpp
Tensor compute(const Sizes& op, const Tensors& in, const Ints& shape);
Tensor compute(const Iota& op, const Tensors& in, const Ints& shape);
Tensor compute(const Random& op, const Tensors& in, const Ints& shape);

// selection.cpp: the data decide these shapes.
Tensor non_zero(const Tensor& x);
Tensor non_max_suppression(const NonMaxSuppression& op, const Tensors& in);

}  // namespace cutaway::evaluation
