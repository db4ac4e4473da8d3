#include "onnx/syntax.h"

#include <algorithm>
#include <array>

namespace cutaway {
namespace {

// By the numbers of TensorProto.DataType.
constexpr std::array<std::optional<DType>, 27> kElementTypes{
    std::nullopt, DType::f32,   DType::u8,      DType::i8,       DType::u16,        DType::i16,    DType::i32,
    DType::i64,   std::nullopt, DType::boolean, DType::f16,      DType::f64,        DType::u32,    DType::u64,
    std::nullopt, std::nullopt, DType::bf16,    DType::f8e4m3fn, DType::f8e4m3fnuz, DType::f8e5m2, DType::f8e5m2fnuz,
    DType::u4,    DType::i4,    DType::f4e2m1,  DType::f8e8m0,   DType::u2,         DType::i2};

}  // namespace

std::optional<DType> dtype_from_onnx(int64_t element_type) {
  return element_type >= 0 && element_type < std::ssize(kElementTypes) ? kElementTypes[element_type] : std::nullopt;
}

int dtype_to_onnx(DType dtype) {
  return static_cast<int>(std::ranges::find(kElementTypes, std::optional(dtype)) - kElementTypes.begin());
}

std::string element_type_name(int64_t element_type) {
  if (const std::optional<DType> dtype = dtype_from_onnx(element_type)) return std::string(to_string(*dtype));
  if (element_type == 8) return "string";
  if (element_type == 14 || element_type == 15) return element_type == 14 ? "complex64" : "complex128";
  return element_type == 0 ? "undefined" : formatted("type {}", element_type);
}

std::string to_string(const OnnxType& type) {
  if (type.kind == OnnxType::Kind::missing) return "?";
  if (type.kind == OnnxType::Kind::other) return "other";
  std::vector<std::string> sizes;
  for (const OnnxSize& size : type.shape.value_or(std::vector<OnnxSize>{{.name = "..."}})) {
    sizes.push_back(size.value ? std::to_string(*size.value) : size.name.empty() ? "?" : size.name);
  }
  std::string text = formatted("{}[{}]", element_type_name(type.element_type), joined(sizes, ","));
  if (type.kind == OnnxType::Kind::sequence) text = "sequence<" + text + ">";
  return type.is_optional ? "optional<" + text + ">" : text;
}

std::string_view to_string(OnnxAttribute::Kind kind) {
  return std::array{
      "of another kind", "a float",          "an integer",         "a string",          "a tensor",
      "a graph",         "a list of floats", "a list of integers", "a list of strings", "a type"}[static_cast<size_t>(
      kind)];
}

const OnnxAttribute* OnnxNode::attribute(std::string_view attribute_name) const {
  const auto found = std::ranges::find(attributes, attribute_name, &OnnxAttribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

const std::string& OnnxNode::display_name() const {
  if (!name.empty()) return name;
  const auto named = std::ranges::find_if(outputs, [](const std::string& output) { return !output.empty(); });
  return named == outputs.end() ? op_type : *named;
}

std::vector<const OnnxGraph*> graphs_within(const OnnxGraph& graph) {
  std::vector<const OnnxGraph*> graphs{&graph};
  for (size_t next = 0; next < graphs.size(); ++next) {
    for (const OnnxNode& node : graphs[next]->nodes) {
      for (const OnnxAttribute& attribute : node.attributes) {
        if (attribute.graph) graphs.push_back(attribute.graph.get());
      }
    }
  }
  return graphs;
}

}  // namespace cutaway
