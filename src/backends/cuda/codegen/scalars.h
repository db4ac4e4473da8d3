#pragma once

#include <string>
#include <vector>

#include "kernel/kernel.h"

// Types and scalar operations as CUDA expressions.
namespace cutaway::cuda {

std::string_view stored_type(DType dtype);
std::string_view held_type(DType dtype);  // In a register.
bool is_small_float(DType dtype);         // Stored as a byte, which small_floats.cuh decodes.

std::string literal_text(DType dtype, Scalar value);

// `operands` are names or literals, and `dtype` is that of the last. If `coarse`, the result may be off by 1e-4.
std::string map_text(Fn fn, DType dtype, const std::vector<std::string>& operands, bool coarse);
std::string cast_text(const Cast& cast, DType from, const std::string& operand);

// For each instruction, whether all that follows from it is continuous, and is rounded to f16 or bf16 in the end.
std::vector<bool> may_be_coarse(const Kernel& kernel);

}  // namespace cutaway::cuda
