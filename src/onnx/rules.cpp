#include "onnx/rules.h"

#include <algorithm>
#include <climits>

#include "base/codes.h"
#include "onnx/explain.h"

namespace cutaway::importer {
namespace {

std::vector<std::string> standard_names() {
  std::vector<std::string> names;
  for (const Schema* schema : newest_schemas()) names.push_back(schema->name);
  return names;
}

Error unknown_operator(const OnnxNode& node, int64_t opset) {
  if (!node.domain.empty()) {
    return Error(codes::unsupported_operator, "the operator {} of the domain `{}` is not known", node.op_type,
                 node.domain)
        .help("define it as a function in the model, or load a plug-in that provides it");
  }
  for (int64_t later = opset + 1; later <= kNewestOpset; ++later) {
    if (!find_schema("", node.op_type, later)) continue;
    return Error(codes::invalid_model, "{} does not exist in opset {}, which the model declares", node.op_type, opset)
        .help("export the model with opset {} or later", later);
  }
  static const std::vector<std::string> names = standard_names();
  // TensorRT's plug-ins sit in the default domain too, so only a name that is nearly a standard one is surely wrong.
  const std::optional<std::string> near = nearest_name(node.op_type, names);
  Error error(near ? codes::invalid_model : codes::unsupported_operator, "{} is not an operator of ONNX", node.op_type);
  if (near) return std::move(error).help("did you mean {}?", *near);
  return std::move(error).help("define it as a function in the model, or load a plug-in that provides it");
}

Error unknown_attribute(const OnnxNode& node, const Schema& schema, int64_t opset, const std::string& name) {
  Error error(codes::invalid_attribute, "{} has no attribute `{}` in opset {}", node.op_type, name, opset);
  for (int64_t other = opset - 1; other > 0; --other) {
    const Schema* older = find_schema(node.domain, node.op_type, other);
    if (!older || !older->attribute(name)) continue;
    const bool is_input = std::ranges::count(schema.inputs, name, &Parameter::name) > 0;
    return std::move(error)
        .note(is_input ? "`{}` became an input in opset {}" : "`{}` was removed in opset {}", name, other + 1)
        .help(is_input ? "pass `{}` as an input, or export the model with opset {}"
                       : "remove `{}`, or export the model with opset {}",
              name, other);
  }
  for (int64_t other = opset + 1; other <= kNewestOpset; ++other) {
    const Schema* newer = find_schema(node.domain, node.op_type, other);
    if (newer && newer->attribute(name)) return std::move(error).help("export the model with opset {} or later", other);
  }
  std::vector<std::string> names;
  for (const AttributeRule& rule : schema.attributes) names.push_back(rule.fallback.name);
  if (const auto near = nearest_name(name, names)) return std::move(error).help("did you mean `{}`?", *near);
  return std::move(error).help("remove it: {} takes {}", node.op_type, names.empty() ? "none" : joined(names, ", "));
}

void check_attributes(const OnnxNode& node, const Schema& schema, int64_t opset) {
  for (const OnnxAttribute& attribute : node.attributes) {
    const AttributeRule* rule = schema.attribute(attribute.name);
    if (!rule && attribute.name.starts_with("__")) continue;  // The standard leaves these names to tools.
    if (!rule) throw unknown_attribute(node, schema, opset, attribute.name);
    if (rule->fallback.kind == attribute.kind) continue;
    throw Error(codes::invalid_attribute, "the attribute `{}` must be {}, but is {}", attribute.name,
                rule->fallback.kind, attribute.kind)
        .help("write it as {}", rule->fallback.kind);
  }
  for (const AttributeRule& rule : schema.attributes) {
    if (!rule.is_required || node.attribute(rule.fallback.name)) continue;
    throw Error(codes::invalid_attribute, "{} needs the attribute `{}` in opset {}", node.op_type, rule.fallback.name,
                opset)
        .help("add it, as {}", rule.fallback.kind);
  }
}

void check_count(const OnnxNode& node, int64_t opset, std::string_view what, size_t count, int least, int most) {
  if (std::cmp_greater_equal(count, least) && std::cmp_less_equal(count, most)) return;
  const std::string range = least == most     ? std::to_string(least)
                            : most == INT_MAX ? formatted("at least {}", least)
                                              : formatted("{} to {}", least, most);
  throw Error(codes::invalid_model, "{} has {} {}{} in opset {}, but this node has {}", node.op_type, range, what,
              most == 1 ? "" : "s", opset, count)
      .help("correct the node, or declare the opset that it was written for");
}

const Parameter& parameter_at(const Schema& schema, size_t position) {
  return schema.inputs[std::min(position, schema.inputs.size() - 1)];
}

Error type_error(const Call& call, const Parameter& parameter, int position) {
  const DType actual = call[position].dtype();
  std::vector<std::string_view> names;
  for (const DType dtype : parameter.dtypes) names.push_back(long_name(dtype));
  if (names.empty()) names.emplace_back("a sequence");
  const DType usual =
      is_float(actual) || !std::ranges::binary_search(parameter.dtypes, DType::i64) ? DType::f32 : DType::i64;
  const bool takes_usual = std::ranges::binary_search(parameter.dtypes, usual);
  return Error(codes::type_mismatch, "the input `{}` of {} cannot be {} in opset {}", parameter.name,
               call.node().op_type, long_name(actual), call.opset())
      .label(call.label(position, formatted("is {}", long_name(actual))))
      .note("it may be {}", joined(names, ", "))
      .help(parameter.dtypes.empty() ? "pass {}" : "insert a Cast to {}",
            takes_usual ? long_name(usual) : names.back());
}

}  // namespace

void check_node(const OnnxNode& node, const Schema* schema, int64_t opset, bool is_implemented) {
  if (!schema) {
    // An operator of ours outside the standard may sit in the default domain, as TensorRT's plug-ins do.
    const bool is_standard = node.domain.empty() && find_schema("", node.op_type, kNewestOpset);
    if (!is_implemented || is_standard) throw unknown_operator(node, opset);
    return;
  }
  if (node.domain.empty() && opset < kOldestOpset && schema != find_schema("", node.op_type, kOldestOpset)) {
    throw Error(codes::unsupported_opset, "{} of opset {} is older than opset {}, the first that Cutaway reads",
                node.op_type, opset, kOldestOpset)
        .help("convert the model with `onnx.version_converter.convert_version(model, 13)`");
  }
  check_attributes(node, *schema, opset);
  check_count(node, opset, "input", node.inputs.size(), schema->least_inputs, schema->most_inputs);
  check_count(node, opset, "output", node.outputs.size(), schema->least_outputs, schema->most_outputs);
}

void check_operands(const Call& call, const Schema& schema) {
  for (int position = 0; position < call.count(); ++position) {
    const Parameter& parameter = parameter_at(schema, position);
    if (call.datum(position).kind == Datum::Kind::sequence && !parameter.takes_sequence) {
      throw Error(codes::type_mismatch, "the input `{}` of {} must be a tensor, but is a sequence", parameter.name,
                  schema.name)
          .label(call.label(position))
          .help("take a tensor from it with SequenceAt or ConcatFromSequence");
    }
    if (!call.datum(position).value) continue;
    const DType dtype = call[position].dtype();
    if (!std::ranges::binary_search(parameter.dtypes, dtype)) throw type_error(call, parameter, position);
    for (int other = 0; other < position && !parameter.type_variable.empty(); ++other) {
      if (parameter_at(schema, other).type_variable != parameter.type_variable || !call.datum(other).value) continue;
      if (call[other].dtype() == dtype) break;
      const std::string_view first = long_name(call[other].dtype());
      throw Error(codes::type_mismatch, "{} needs one element type, but gets {} and {}", schema.name, first,
                  long_name(dtype))
          .label(call.label(other, formatted("is {}", first)))
          .label(call.label(position, formatted("is {}", long_name(dtype))))
          .help("insert a Cast, so that both are {} or both are {}", first, long_name(dtype));
    }
  }
}

}  // namespace cutaway::importer
