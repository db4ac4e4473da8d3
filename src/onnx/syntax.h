#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "base/tensor.h"

namespace onnx {
class AttributeProto;
}

// An ONNX model as plain structs, so that only the files that convert it need protobuf's headers.
namespace cutaway {

std::optional<DType> dtype_from_onnx(int64_t element_type);  // Empty for strings and complex numbers.
int dtype_to_onnx(DType dtype);
std::string element_type_name(int64_t element_type);  // "f32", "string"

// A tensor as the file holds it.
struct StoredTensor {
  std::string name;
  int element_type = 0;
  Ints shape;
  Bytes bytes;  // Little-endian, with narrow types packed.

  // For external data, in place of `bytes`.
  std::optional<std::string> location;
  int64_t offset = 0;
  std::optional<int64_t> length;

  std::shared_ptr<const StoredTensor> sparse_indices;  // If it is sparse, `bytes` holds the values at these.
};

struct OnnxSize {
  std::optional<int64_t> value;
  std::string name;
};

struct OnnxType {
  enum class Kind : uint8_t { missing, tensor, sequence, other };
  Kind kind = Kind::missing;
  bool is_optional = false;
  int element_type = 0;                        // For a sequence, this and `shape` describe its items.
  std::optional<std::vector<OnnxSize>> shape;  // Empty if even the rank is open.
};

std::string to_string(const OnnxType& type);  // "f32[batch,3,?,?]"

struct OnnxValue {
  std::string name;
  OnnxType type;
};

struct OnnxGraph;

struct OnnxAttribute {
  enum class Kind : uint8_t { other, real, integer, text, tensor, graph, reals, integers, texts, type };
  std::string name;
  Kind kind = Kind::other;
  std::string reference;  // In a function, the caller's attribute that takes its place.

  Ints integers;  // A single value is a list of one, here and in the next two.
  std::vector<double> reals;
  std::vector<std::string> texts;
  std::shared_ptr<const StoredTensor> tensor;
  std::shared_ptr<const OnnxGraph> graph;
  OnnxType type;
  const onnx::AttributeProto* proto = nullptr;  // Whoever made this attribute keeps that alive.
};

std::string_view to_string(OnnxAttribute::Kind kind);  // "a list of integers"

struct OnnxNode {
  std::string name;
  std::string op_type;
  std::string domain;  // Empty for the default one.
  std::string overload;
  int index = 0;                    // Its position in its graph.
  std::vector<std::string> inputs;  // An empty name stands for one that is left out, here and in `outputs`.
  std::vector<std::string> outputs;
  std::vector<OnnxAttribute> attributes;
  std::vector<std::string> captures;  // The names that its subgraphs read from outside.
  std::string location;               // The module path or source line, where the exporter recorded one.

  const OnnxAttribute* attribute(std::string_view attribute_name) const;
  const std::string& display_name() const;  // Its name, or else its first output.
};

struct OnnxGraph {
  std::vector<OnnxValue> inputs;
  std::vector<OnnxValue> outputs;
  std::vector<OnnxValue> annotations;  // ONNX's `value_info`.
  std::vector<StoredTensor> initializers;
  std::vector<OnnxNode> nodes;
};

using Opsets = std::map<std::string, int64_t, std::less<>>;  // By domain. The default one is the empty string.

struct OnnxFunction {
  std::string name;
  std::string domain;
  std::string overload;
  Opsets opsets;
  std::vector<OnnxAttribute> defaults;
  OnnxGraph body;
  std::shared_ptr<const void> owner;  // Of the protobuf messages that its attributes point to.
};

struct OnnxModel {
  int64_t ir_version = 0;
  std::string producer;
  Opsets opsets;
  OnnxGraph graph;
  std::vector<OnnxFunction> functions;
};

// The graph itself, then those nested in its nodes at any depth.
std::vector<const OnnxGraph*> graphs_within(const OnnxGraph& graph);

}  // namespace cutaway
