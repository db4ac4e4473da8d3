#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnx/source.h"

// Types, attributes and small tensors as people read and type them.
namespace cutaway::edit {

std::string type_text(const StoredTensor& tensor);  // "f32[64,3,7,7]"

// Empty unless the elements are few, and can be read.
std::vector<std::string> element_texts(const StoredTensor& tensor, const ModelSource& source);

std::string attribute_text(const OnnxAttribute& attribute, const ModelSource& source);  // "3, 3"

// These throw a usage error.
OnnxType parse_type(std::string_view text);  // "f32[batch,3,?,?]"
Ints parse_integers(std::string_view text);  // Parted by commas or spaces, in brackets or not.
std::vector<double> parse_reals(std::string_view text);
std::vector<std::string> split_list(std::string_view text, std::string_view separators = ", \t");

}  // namespace cutaway::edit
