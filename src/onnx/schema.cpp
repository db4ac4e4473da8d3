#include "onnx/schema.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <cctype>
#include <climits>
#include <mutex>
#include <new>

#include "base/mapped_pages.h"
#include "onnx/proto.h"

namespace cutaway {
namespace {

// libonnx registers its schemas on first use. Short of memory, it leaves some out without failing, or crashes.
void require_room_for_schemas() {
  [[maybe_unused]] static const bool has_room = [] {
    if (!has_room_for(size_t{16} << 20)) throw std::bad_alloc();
    return true;
  }();
}

// Of "tensor(float)" or "optional(tensor(float))". libonnx does not export its own reader of these.
std::optional<DType> dtype_in(const std::string& type) {
  const size_t start = type.rfind('(') + 1;
  std::string name = type.substr(start, type.find(')') - start);
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  onnx::TensorProto::DataType number{};
  return onnx::TensorProto::DataType_Parse(name, &number) ? dtype_from_onnx(number) : std::nullopt;
}

Parameter parameter_of(const onnx::OpSchema::FormalParameter& formal) {
  Parameter parameter{.name = formal.GetName(),
                      .type_variable = formal.GetIsHomogeneous() ? formal.GetTypeStr() : "",
                      .is_optional = formal.GetOption() == onnx::OpSchema::Optional};
  for (const onnx::DataType name : formal.GetTypes()) {
    if (name->find("seq(") != std::string::npos) {
      parameter.takes_sequence = true;
    } else if (const std::optional<DType> dtype = dtype_in(*name)) {
      parameter.dtypes.push_back(*dtype);
    }
  }
  std::ranges::sort(parameter.dtypes);
  parameter.dtypes.erase(std::ranges::unique(parameter.dtypes).begin(), parameter.dtypes.end());
  return parameter;
}

AttributeRule rule_of(const onnx::OpSchema::Attribute& attribute) {
  AttributeRule rule{.has_default = attribute.default_value.has_type(), .is_required = attribute.required};
  onnx::AttributeProto blank;
  blank.set_type(attribute.type);
  rule.fallback = rule.has_default ? to_syntax(attribute.default_value) : OnnxAttribute{.kind = to_syntax(blank).kind};
  rule.fallback.name = attribute.name;
  return rule;
}

const Schema* converted(const onnx::OpSchema& original) {
  static std::mutex mutex;
  static std::map<const onnx::OpSchema*, Schema> schemas;
  const std::lock_guard lock(mutex);
  Schema& schema = schemas[&original];
  if (schema.original) return &schema;
  schema = {.name = original.Name(),
            .domain = original.domain(),
            .since = original.since_version(),
            .is_deprecated = original.deprecated(),
            .has_body = original.HasFunction() || original.HasContextDependentFunction(),
            .least_inputs = original.min_input(),
            .most_inputs = original.max_input(),
            .least_outputs = original.min_output(),
            .most_outputs = original.max_output(),
            .original = &original};
  for (const auto& formal : original.inputs()) schema.inputs.push_back(parameter_of(formal));
  for (const auto& [name, attribute] : original.attributes()) schema.attributes.push_back(rule_of(attribute));
  std::ranges::sort(schema.attributes, {}, [](const AttributeRule& rule) { return rule.fallback.name; });
  return &schema;
}

onnx::NodeProto proto_of(const OnnxNode& node) {
  onnx::NodeProto proto;
  proto.set_op_type(node.op_type);
  for (const std::string& name : node.inputs) proto.add_input(name);
  for (const std::string& name : node.outputs) proto.add_output(name);
  for (const OnnxAttribute& attribute : node.attributes) {
    onnx::AttributeProto& copy = *proto.add_attribute();
    copy = *attribute.proto;
    copy.set_name(attribute.name);
  }
  return proto;
}

onnx::TypeProto proto_of(const std::optional<Type>& type) {
  onnx::TypeProto proto;
  if (!type) return proto;
  proto.mutable_tensor_type()->set_elem_type(dtype_to_onnx(type->dtype));
  onnx::TensorShapeProto& shape = *proto.mutable_tensor_type()->mutable_shape();
  for (const Size& size : type->shape) {
    onnx::TensorShapeProto::Dimension& dimension = *shape.add_dim();
    if (size.is_constant()) dimension.set_dim_value(size.value());
  }
  return proto;
}

// The body that was written for the latest opset up to `opset`, or else the earliest.
int body_version(const std::vector<int>& versions, int64_t opset) {
  int best = *std::ranges::min_element(versions);
  for (const int version : versions) best = version <= opset ? std::max(best, version) : best;
  return best;
}

}  // namespace

const AttributeRule* Schema::attribute(std::string_view attribute_name) const {
  for (const AttributeRule& rule : attributes) {
    if (rule.fallback.name == attribute_name) return &rule;
  }
  return nullptr;
}

const Schema* find_schema(const std::string& domain, const std::string& name, int64_t opset) {
  require_room_for_schemas();
  const auto version = static_cast<int>(std::clamp<int64_t>(opset, 0, INT_MAX));
  const onnx::OpSchema* original = onnx::OpSchemaRegistry::Schema(name, version, domain);
  return original ? converted(*original) : nullptr;
}

std::vector<const Schema*> newest_schemas() {
  require_room_for_schemas();
  std::vector<const Schema*> schemas;
  for (const onnx::OpSchema& copy : onnx::OpSchemaRegistry::get_all_schemas()) {
    schemas.push_back(find_schema(copy.domain(), copy.Name(), copy.since_version()));
  }
  std::ranges::sort(schemas, {}, [](const Schema* schema) { return std::tie(schema->domain, schema->name); });
  return schemas;
}

std::optional<OnnxFunction> standard_body(const Schema& schema, int64_t opset, const OnnxNode& node,
                                          const std::vector<std::optional<Type>>& inputs) {
  const onnx::OpSchema& original = *schema.original;
  const auto body = std::make_shared<onnx::FunctionProto>();
  if (original.HasContextDependentFunction()) {
    std::vector<onnx::TypeProto> types;
    for (const std::optional<Type>& type : inputs) types.push_back(proto_of(type));
    const onnx::NodeProto proto = proto_of(node);
    const onnx::FunctionBodyBuildContextImpl context(proto, types);
    const int version = body_version(original.context_dependent_function_opset_versions(), opset);
    try {
      if (!original.BuildContextDependentFunction(context, *body, version)) return {};
    } catch (const std::exception&) {
      return {};
    }
  } else if (original.HasFunction()) {
    *body = *original.GetFunction(body_version(original.function_opset_versions(), opset));
  } else {
    return {};
  }
  OnnxFunction function = to_syntax(body);
  for (const AttributeRule& rule : schema.attributes) {
    if (rule.has_default) function.defaults.push_back(rule.fallback);
  }
  return function;
}

}  // namespace cutaway
