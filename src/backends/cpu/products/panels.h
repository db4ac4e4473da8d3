#pragma once

#include "backends/cpu/simd/gemm.h"
#include "kernel/group.h"

// The right operand of a product is cut into panels of a few vectors' width, each of them contiguous.
namespace cutaway::cpu {

// The panel width, in columns, that wastes the least on this many.
int64_t best_panel_width(int64_t columns);

// The rows of a panel that so much depth takes.
inline int64_t panel_rows(DType dtype, int64_t depth) { return dtype == DType::bf16 ? divide_up(depth, 2) : depth; }

// Copies a matrix of f32 or bf16 into one panel, with rows `stride` apart, and pads them with zeros to whole vectors.
void pack_panel(const Tile& matrix, int64_t rows, int64_t columns, float* panel, int64_t stride);

// The elements of a constant operand, dense, and the same as f32. It is the constant itself where that will do.
Tensor dense_elements(const Tensor& constant, const View& view);
Tensor dense_floats(const Tensor& constant, const View& view);

}  // namespace cutaway::cpu
