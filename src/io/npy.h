#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/tensor.h"

// NumPy's array files. `name` is what messages call the file.
namespace cutaway {

bool is_npy(const Bytes& content);
bool is_zip(const Bytes& content);  // As an .npz is.

// Takes either byte order and either axis order. Where it can, the result shares `content`.
Tensor parse_npy(const Bytes& content, const std::string& name);

// The arrays in the order in which they were saved, with their names.
std::vector<std::pair<std::string, Tensor>> parse_npz(const Bytes& content, const std::string& name);

// The narrowest type that NumPy has and that holds every value of `dtype` exactly: f32 for bf16, i8 for i4.
DType numpy_dtype(DType dtype);

// Writes the tensor in its numpy_dtype().
void write_npy(const std::string& path, const Tensor& tensor);

// Packs .npy files, each given as its array's name and its path, without holding them in memory.
void write_npz(const std::string& path, const std::vector<std::pair<std::string, std::string>>& files);

}  // namespace cutaway
