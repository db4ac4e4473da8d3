#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/type.h"
#include "onnx/syntax.h"

namespace onnx {
class OpSchema;
}

// What the ONNX standard says of each operator, from libonnx.
namespace cutaway {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 27;

struct Parameter {
  std::string name;
  std::string type_variable;  // Operands that share one must have one type. Empty where they need not.
  std::vector<DType> dtypes;  // Those that a tensor may have here.
  bool takes_sequence = false;
  bool is_optional = false;
};

struct AttributeRule {
  OnnxAttribute fallback;  // Its name and kind, and its default if `has_default`.
  bool has_default = false;
  bool is_required = false;
};

struct Schema {
  std::string name;
  std::string domain;
  int64_t since = 0;
  bool is_deprecated = false;
  bool has_body = false;
  std::vector<Parameter> inputs;  // The last one repeats, up to `most_inputs`.
  int least_inputs = 0;
  int most_inputs = 0;
  int least_outputs = 0;
  int most_outputs = 0;
  std::vector<AttributeRule> attributes;
  const onnx::OpSchema* original = nullptr;

  const AttributeRule* attribute(std::string_view attribute_name) const;
};

// The version that is in force at `opset`, or null. It lives as long as the program.
const Schema* find_schema(const std::string& domain, const std::string& name, int64_t opset);

std::vector<const Schema*> newest_schemas();  // One for each operator, by domain and name.

// The standard's own definition of a node in simpler operators. `inputs` is empty where an operand is no tensor.
std::optional<OnnxFunction> standard_body(const Schema& schema, int64_t opset, const OnnxNode& node,
                                          const std::vector<std::optional<Type>>& inputs);

}  // namespace cutaway
