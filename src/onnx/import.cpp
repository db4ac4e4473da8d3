#include "onnx/import.h"

#include <algorithm>
#include <set>

#include "base/codes.h"
#include "onnx/explain.h"
#include "onnx/schema.h"
#include "onnx/scope.h"
#include "ops/builder.h"

namespace cutaway {
namespace {

using importer::Datum;
using importer::Entry;
using importer::Scope;
using importer::Session;

using Ports = std::vector<const OnnxValue*>;

std::vector<OnnxValue> items_of(const OnnxValue& sequence, const ImportOptions& options) {
  const auto& listed = options.items.empty() ? options.shapes : options.items;
  std::vector<OnnxValue> items;
  while (sequence.type.kind == OnnxType::Kind::sequence) {
    const std::string name = formatted("{}.{}", sequence.name, items.size());
    const auto found = std::ranges::find(listed, name, &std::pair<std::string, Ints>::first);
    if (found == listed.end()) break;
    items.push_back(
        {name,
         {OnnxType::Kind::tensor, false, sequence.type.element_type, std::vector<OnnxSize>(found->second.size())}});
  }
  return items;
}

Ports fed_inputs(const OnnxGraph& graph) {
  std::set<std::string_view> initialized;
  for (const StoredTensor& initializer : graph.initializers) initialized.insert(initializer.name);
  Ports inputs;
  for (const OnnxValue& input : graph.inputs) {
    if (!initialized.contains(input.name)) inputs.push_back(&input);
  }
  return inputs;
}

// An axis without a name of its own is free of all others.
std::optional<Shape> declared_shape(const OnnxValue& value) {
  if (!value.type.shape) return {};
  Shape shape;
  for (const OnnxSize& size : *value.type.shape) {
    const bool is_named = !size.name.empty() && size.name != "?" && size.name != "-1" && size.name != "None";
    const std::string name = is_named ? size.name : formatted("{}_{}", value.name, shape.size());
    shape.push_back(size.value ? Size(*size.value) : Size::symbol(name));
  }
  return shape;
}

void check_opset(const OnnxModel& model) {
  const auto opset = model.opsets.find("");
  if (opset == model.opsets.end() && std::ranges::count(model.graph.nodes, "", &OnnxNode::domain) > 0) {
    throw Error(codes::invalid_model, "the model does not declare which opset it uses")
        .help("add an `opset_import`; if the file was cut short, download it again");
  }
  if (opset != model.opsets.end() && (opset->second > kNewestOpset || opset->second < 1)) {
    throw Error(codes::unsupported_opset, "the model uses opset {}, but Cutaway reads {} to {}", opset->second,
                kOldestOpset, kNewestOpset)
        .help("export the model with an opset in that range");
  }
}

void bind_shape(const Ports& inputs, const std::string& name, const Ints& sizes, Bindings& bindings) {
  const auto input = std::ranges::find(inputs, name, &OnnxValue::name);
  if (input == inputs.end()) {
    std::vector<std::string> names;
    for (const OnnxValue* each : inputs) names.push_back(each->name);
    const std::optional<std::string> near = importer::nearest_name(name, names);
    throw Error(codes::input_name, "the model has no input `{}`", name)
        .help(near ? "did you mean `{}`?" : "its inputs are: {}", near.value_or(joined(names, ", ")));
  }
  const Shape declared = declared_shape(**input).value_or(to_shape(sizes));
  const auto mismatch = [&] {
    return Error(codes::input_shape, "the input `{}` cannot have the shape {}", name, sizes)
        .note("the model declares it as {}", (*input)->type);
  };
  if (declared.size() != sizes.size()) throw mismatch().help("give it {} sizes", declared.size());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] < 0) throw mismatch().help("give sizes that are not negative");
    const std::optional<std::string> symbol = declared[axis].as_symbol();
    if (symbol && !bindings.find(*symbol)) bindings.set(*symbol, sizes[axis]);
    const Size expected = declared[axis].substituted(bindings);
    if (expected == sizes[axis]) continue;
    if (symbol) throw mismatch().help("`{}` is {} elsewhere: give it one size in all inputs", *symbol, expected);
    throw mismatch().help("axis {} is fixed at {}: use that size, or export the model with a dynamic axis", axis,
                          expected);
  }
}

DType input_dtype(const OnnxValue& input) {
  const std::optional<DType> dtype = dtype_from_onnx(input.type.element_type);
  if (input.type.kind == OnnxType::Kind::tensor && dtype) return *dtype;
  if (input.type.kind == OnnxType::Kind::missing ||
      (input.type.kind == OnnxType::Kind::tensor && !input.type.element_type)) {
    throw Error(codes::invalid_model, "the input `{}` has no element type", input.name).help("declare its type");
  }
  throw Error(codes::unsupported_operator, "the input `{}` is {}, but Cutaway takes only tensors of numbers",
              input.name, input.type)
      .help("move the work on it out of the model, and pass tensors in its place");
}

Datum input_datum(const OnnxValue& input, const Bindings& bindings, Scope& scope) {
  Session& session = scope.session();
  const ImportOptions& options = session.options;
  const DType dtype = input_dtype(input);
  const auto given = std::ranges::find(options.shapes, input.name, &std::pair<std::string, Ints>::first);
  const std::optional<Shape> shape = given == options.shapes.end() ? declared_shape(input) : to_shape(given->second);
  if (!shape) {
    session.has_all_shapes = session.is_complete = false;
    session.result.deferral.emplace().reason = formatted("the input `{}` has no declared rank", input.name);
    return {};
  }
  const Value value = scope.target().graph.add_input(input.name, {dtype, substituted(*shape, bindings)});
  session.has_all_shapes &= is_static(value.shape());
  const auto known = std::ranges::find(options.values, input.name, &NamedTensor::name);
  return known == options.values.end() ? value : constant(value.graph(), known->tensor);
}

Datum sequence_datum(const OnnxValue& input, const std::vector<OnnxValue>& items, const Bindings& bindings,
                     Scope& scope) {
  Values values;
  for (const OnnxValue& item : items) values.push_back(input_datum(item, bindings, scope).value);
  if (!items.empty()) return Datum::sequence_of(values);
  if (scope.session().options.purpose == Purpose::check) {
    scope.session().is_complete = false;
    return {};
  }
  Diagnostic warning = Error(codes::assumed_size, "assuming that the sequence `{}` is empty", input.name)
                           .help("name its items with their shapes, as in --shapes {0}.0:3x4,{0}.1:5x4", input.name)
                           .primary();
  warning.severity = Severity::warning;
  scope.session().report(warning);
  return Datum::sequence_of({});
}

void add_output(const OnnxValue& output, const Datum& datum, Scope& scope) {
  Graph& graph = scope.target().graph;
  // The graph holds only tensors, so a sequence becomes an output for each item.
  for (size_t i = 0; i < datum.items.size(); ++i) graph.add_output(formatted("{}.{}", output.name, i), datum.items[i]);
  if (!datum.value) return;
  graph.add_output(output.name, datum.value);
  const std::optional<DType> declared = dtype_from_onnx(output.type.element_type);
  if (!declared || *declared == datum.value.dtype()) return;
  Diagnostic fault = Error(codes::type_mismatch, "the output `{}` is declared as {}, but is {}", output.name,
                           long_name(*declared), long_name(datum.value.dtype()))
                         .help("correct the declaration, or insert a Cast to {}", long_name(*declared))
                         .primary();
  if (const OnnxNode* producer = scope.find(output.name)->producer) fault.node = importer::source_node(*producer);
  scope.session().report(fault);
}

Deferral::Port port_of(const OnnxValue& value) {
  return {value.name, dtype_from_onnx(value.type.element_type).value_or(DType::f32), declared_shape(value)};
}

void import_graph(Session& session) {
  const OnnxModel& model = session.source.syntax;
  check_opset(model);
  for (const OnnxGraph* graph : graphs_within(model.graph)) session.nodes_in_file += std::ssize(graph->nodes);
  for (const OnnxFunction& function : model.functions) {
    session.functions.emplace(function.name, &function);
    session.nodes_in_file += std::ssize(function.body.nodes);
  }
  const Ports declared = fed_inputs(model.graph);
  std::map<const OnnxValue*, std::vector<OnnxValue>> items;
  Ports inputs;
  for (const OnnxValue* input : declared) {
    if (input->type.kind != OnnxType::Kind::sequence) inputs.push_back(input);
    for (const OnnxValue& item : items[input] = items_of(*input, session.options)) inputs.push_back(&item);
  }
  Bindings bindings;
  for (const auto& [name, sizes] : session.options.shapes) bind_shape(inputs, name, sizes, bindings);

  importer::Target target;
  Scope scope(session, target, model.opsets);
  for (const OnnxValue* input : declared) {
    Datum datum;
    try {
      datum = input->type.kind == OnnxType::Kind::sequence ? sequence_datum(*input, items[input], bindings, scope)
                                                           : input_datum(*input, bindings, scope);
    } catch (const Error& error) {
      session.report(error.primary());
    }
    scope.define(input->name, datum).source = Entry::Source::input;
  }
  const importer::Data outputs = scope.run(model.graph);
  for (size_t i = 0; i < outputs.size(); ++i) add_output(model.graph.outputs[i], outputs[i], scope);
  for (const OnnxNode& node : model.graph.nodes) {
    for (const std::string& name : node.outputs) {
      const Entry* entry = session.options.all_tensors_are_outputs ? scope.find(name) : nullptr;
      if (entry && entry->datum.value) target.graph.add_output(name, entry->datum.value);
    }
  }
  if (outputs.empty()) {
    throw Error(codes::invalid_model, "the model has no outputs").help("mark the tensors that you want as outputs");
  }

  if (std::optional<Deferral>& deferral = session.result.deferral) {
    for (const OnnxValue* input : inputs) deferral->inputs.push_back(port_of(*input));
    for (const OnnxValue& output : model.graph.outputs) deferral->outputs.push_back(port_of(output));
  } else if (session.is_complete) {
    session.result.graph = target.finish();
  }
}

}  // namespace

Imported import_model(const Model& model, const ImportOptions& options) {
  Session session{model.source(), options};
  try {
    import_graph(session);
  } catch (const Error& error) {
    session.report(error.primary());
  }
  if (has_errors(session.result.diagnostics)) session.result.deferral.reset();
  return std::move(session.result);
}

}  // namespace cutaway
