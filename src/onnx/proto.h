#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "onnx/source.h"

namespace onnx {
class FunctionProto;
class TensorProto;
}  // namespace onnx

// From protobuf's messages to the structs of onnx/syntax.h.
namespace cutaway {

// Fills the skeleton and the syntax of `source`, whose bytes must be set. False if the message is not a model.
bool parse_model(std::string_view skeleton, ModelSource& source);

// Gives `source` another skeleton, such as an edited copy of its own. Its bytes stay, as tensors still lie in them.
void set_skeleton(ModelSource& source, std::shared_ptr<const onnx::ModelProto> skeleton);

std::optional<StoredTensor> parse_tensor(std::string_view message);
std::optional<std::vector<StoredTensor>> parse_tensors(std::string_view message);  // Also a sequence or an optional.

StoredTensor to_syntax(const onnx::TensorProto& tensor, const ModelSource& source);
OnnxAttribute to_syntax(const onnx::AttributeProto& attribute);
OnnxFunction to_syntax(const std::shared_ptr<const onnx::FunctionProto>& function);

}  // namespace cutaway
