#include "onnx/scope.h"

#include <algorithm>

#include "base/codes.h"
#include "onnx/call.h"
#include "onnx/explain.h"
#include "onnx/operators/operators.h"
#include "onnx/order.h"
#include "onnx/plugin_call.h"
#include "onnx/plugins.h"
#include "onnx/rules.h"

namespace cutaway::importer {
namespace {

constexpr int kDeepestCall = 64;
constexpr int64_t kFreeExpansion = 250'000;
constexpr int64_t kExpansionPerNode = 50;

const OnnxFunction* find_function(const Session& session, const OnnxNode& node) {
  for (auto [each, end] = session.functions.equal_range(node.op_type); each != end; ++each) {
    if (each->second->domain == node.domain && each->second->overload == node.overload) return each->second;
  }
  return nullptr;
}

Datum stand_in(Graph& graph, const Type& type) {
  try {
    return graph.emit(Random{type});
  } catch (const Error&) {
    return {};  // No tensor can have that type.
  }
}

Datum stand_in(Graph& graph, const OnnxType& stated) {
  const std::optional<DType> dtype = dtype_from_onnx(stated.element_type);
  if (stated.kind != OnnxType::Kind::tensor || !stated.shape || !dtype) return {};
  Shape shape;
  for (const OnnxSize& size : *stated.shape) shape.push_back(size.value ? *size.value : graph.fresh_symbol("stated"));
  return stand_in(graph, Type{*dtype, shape});
}

// Stands in for weights that cannot be read, so that the rest of the model is still checked.
Datum placeholder(Graph& graph, const StoredTensor& stored) {
  const std::optional<DType> dtype = dtype_from_onnx(stored.element_type);
  if (!dtype || !stored.location || !is_float(*dtype)) return {};
  return stand_in(graph, Type{*dtype, to_shape(stored.shape)});
}

}  // namespace

void Session::report(Diagnostic diagnostic) {
  is_complete &= diagnostic.severity != Severity::error && diagnostic.code.name != codes::unsupported_operator.name;
  if (options.purpose == Purpose::check && diagnostic.code.name == codes::unsupported_operator.name) {
    diagnostic.severity = Severity::warning;
  }
  // One report for each cause: all the tensors of a missing file, or all the trips of an unrolled loop.
  const auto name_of = [](const Diagnostic& each) { return each.node ? each.node->name : ""; };
  constexpr size_t kRecent = 64;
  Diagnostics& all = result.diagnostics;
  for (size_t i = all.size() - std::min(all.size(), kRecent); i < all.size(); ++i) {
    if (all[i].message != diagnostic.message || name_of(all[i]) != name_of(diagnostic)) continue;
    if (!diagnostic.node) std::ranges::move(diagnostic.origins, std::back_inserter(all[i].origins));
    return;
  }
  all.push_back(std::move(diagnostic));
}

void Session::expand_by(int64_t nodes) {
  const int64_t limit = kFreeExpansion + kExpansionPerNode * nodes_in_file;
  if (expansion > limit) throw Unknown();
  if ((expansion += nodes) <= limit) return;
  throw Error(codes::too_large, "functions and loops expand to more than {} nodes", limit)
      .help("split the model, or shorten its loops");
}

Tensor Session::tensor(const StoredTensor& stored) {
  if (!stored.sparse_indices) return source.tensor(stored);
  // The indices outlive the import, and the copies that a function makes of an attribute share them.
  const StoredTensor* key = stored.sparse_indices.get();
  if (!expanded_tensors.contains(key)) expanded_tensors.emplace(key, source.tensor(stored));
  return expanded_tensors.at(key);
}

Scope::Scope(Session& session, Target& target, const Opsets& opsets)
    : session_(session), target_(target), opsets_(&opsets) {}

Scope::Scope(Scope& outer, Target& target)
    : session_(outer.session_),
      target_(target),
      opsets_(outer.opsets_),
      outer_(&outer),
      frame_(outer.frame_),
      shows_names_(outer.shows_names_) {}

Entry& Scope::define(const std::string& name, Datum datum, std::vector<const Entry*> upstream) {
  const auto [place, is_new] = entries_.try_emplace(name);
  Entry& entry = place->second;
  if (!is_new) return entry;  // The clash has been reported, and the first keeps the name.
  entry = {.name = name, .datum = std::move(datum), .upstream = std::move(upstream)};
  publish(entry);
  return entry;
}

void Scope::publish(const Entry& entry) {
  const Value value = entry.datum.value;
  if (!value || !shows_names_) return;
  if (value.name() != entry.name) target_.graph.add_alias(value, entry.name);
  if (!session_.options.keep_types) return;
  session_.result.types[entry.name] = value.type();
  if (!target_.known.is_constant(value)) return;
  const bool at_hand = value.as<Constant>() || target_.known.sizes(value);
  session_.result.constants[entry.name] = at_hand ? target_.known.tensor(value) : std::nullopt;
}

const Entry* Scope::find(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found != entries_.end()) return &found->second;
  return outer_ ? outer_->find(name) : nullptr;
}

std::vector<std::string> Scope::visible_names() const {
  std::vector<std::string> names = outer_ ? outer_->visible_names() : std::vector<std::string>();
  for (const auto& [name, entry] : entries_) names.push_back(name);
  return names;
}

void Scope::define_initializers(const OnnxGraph& graph) {
  for (const StoredTensor& stored : graph.initializers) {
    Datum datum;
    try {
      datum = constant(target_.graph, session_.tensor(stored));
    } catch (Error& error) {
      error.primary().origins = {stored.name};
      session_.report(error.primary());
      datum = placeholder(target_.graph, stored);
    }
    define(stored.name, datum).source = Entry::Source::initializer;
  }
}

Data Scope::run(const OnnxGraph& graph) {
  const Origins outer_origins = target_.graph.current_origins();
  define_initializers(graph);
  const NodeOrder order = order_nodes(graph, session_.options.purpose);
  for (const Diagnostic& diagnostic : order.diagnostics) session_.report(diagnostic);
  for (const OnnxNode* node : order.in_cycles) {
    for (const std::string& name : node->outputs) define(name, {});
  }
  for (const OnnxNode* node : order.nodes) import_node(graph, *node);
  target_.graph.set_current_origins(outer_origins);

  Data outputs;
  for (const OnnxValue& output : graph.outputs) {
    const Entry* entry = find(output.name);
    if (!entry && !frame_.is_standard) session_.report(undefined_error(output.name, graph, *this).primary());
    outputs.push_back(entry ? target_.local(entry->datum) : frame_.is_standard ? Datum::Kind::none : Datum());
  }
  return outputs;
}

void Scope::import_node(const OnnxGraph& graph, const OnnxNode& node) {
  Provenance& provenance = target_.graph.provenance();
  if (!frame_.function) {
    const auto [place, is_new] = session_.origins.try_emplace(&node);
    if (is_new) place->second = provenance.add(source_node(node));
    target_.graph.set_current_origins({place->second});
  }
  std::vector<const Entry*> operands;
  for (const std::string& name : node.inputs) operands.push_back(name.empty() ? nullptr : find(name));
  const int first_new = target_.graph.id_limit();
  Data results;
  try {
    results = results_of(graph, node, operands);
    if (target_.graph.id_limit() == first_new) provenance.record_fate(target_.graph.current_origins(), "identity");
  } catch (const Unknown&) {
    session_.is_complete = false;
  } catch (Error& error) {
    if (frame_.function && !frame_.is_standard) {
      throw std::move(error).note("this is at node `{}` ({}) of the function `{}`", node.display_name(), node.op_type,
                                  frame_.function->name);
    }
    if (frame_.function) throw;
    if (error.primary().code.name == codes::unsupported_operator.name) results = annotated_results(graph, node);
    session_.report(explained(std::move(error.primary()), node, operands, *this, first_new));
  }
  results.resize(node.outputs.size());
  for (const std::string& name : node.captures) operands.push_back(find(name));
  std::erase(operands, nullptr);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!node.outputs[i].empty()) define(node.outputs[i], results[i], operands).producer = &node;
  }
}

// Stands in for the results of an operator that cannot run, where the model states their types, so that the nodes
// after it are still checked.
Data Scope::annotated_results(const OnnxGraph& graph, const OnnxNode& node) {
  if (annotations_.empty()) {
    for (const OnnxValue& value : graph.annotations) annotations_.emplace(value.name, &value.type);
  }
  Data results;
  for (const std::string& name : node.outputs) {
    const auto stated = annotations_.find(name);
    results.push_back(stated == annotations_.end() ? Datum() : stand_in(target_.graph, *stated->second));
  }
  return results;
}

Data Scope::results_of(const OnnxGraph& graph, const OnnxNode& node, const std::vector<const Entry*>& operands) {
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i] && !node.inputs[i].empty()) throw undefined_error(node.inputs[i], graph, *this);
  }
  // Copying a sequence takes as long as importing many nodes.
  size_t items = 0;
  for (const Entry* operand : operands) items += operand ? operand->datum.items.size() : 0;
  session_.expand_by(1 + static_cast<int64_t>((operands.size() + items / 16) / 16));
  Data results = frame_.function ? dispatch(with_callers_attributes(node), operands) : dispatch(node, operands);
  for (Datum& result : results) {
    if (result.kind == Datum::Kind::unknown) session_.is_complete = false;
    if (result.value) result.value = target_.known.folded(result.value);
  }
  return results;
}

Data Scope::dispatch(const OnnxNode& node, const std::vector<const Entry*>& operands) {
  const std::optional<PluginOperator> plugin = find_plugin(node.domain, node.op_type);
  const OnnxFunction* function = plugin ? plugin->function : find_function(session_, node);
  const Operator* known = find_operator(node.domain, node.op_type);
  const auto declared = opsets_->find(node.domain);
  const int64_t opset = declared == opsets_->end() ? 1 : declared->second;
  const Schema* schema = find_schema(node.domain, node.op_type, opset);
  // ONNX Runtime had these before the standard did, and its optimiser writes them under any opset.
  const bool is_early = node.op_type == "LayerNormalization" || node.op_type == "ThresholdedRelu";
  if (!schema && !function && is_early) schema = find_schema(node.domain, node.op_type, 17);
  if (function && (plugin || !schema)) return call(*function, node, operands, /*is_standard=*/false);
  if (!frame_.is_standard && !plugin) check_node(node, schema, opset, /*is_implemented=*/known != nullptr);

  Call site(*this, node, schema, opset, operands);
  if (plugin) return call_plugin(site, plugin->native);
  if (schema && !frame_.is_standard) check_operands(site, *schema);
  return known ? known->import(site) : site.expand();
}

Data Scope::call(const OnnxFunction& function, const OnnxNode& caller, const std::vector<const Entry*>& arguments,
                 bool is_standard) {
  if (frame_.depth == kDeepestCall) {
    throw Error(codes::cycle, "the function `{}` calls itself, or lies more than {} calls deep", function.name,
                kDeepestCall)
        .help("write the repetition as a Loop");
  }
  const OnnxGraph& body = function.body;
  if (arguments.size() > body.inputs.size() || caller.outputs.size() > body.outputs.size()) {
    throw Error(codes::invalid_model, "the function `{}` has {} inputs and {} outputs, but is called with {} and {}",
                function.name, body.inputs.size(), body.outputs.size(), arguments.size(), caller.outputs.size())
        .help("remove the extra names from the node");
  }
  Opsets opsets = function.opsets;
  opsets.insert(opsets_->begin(), opsets_->end());
  Scope inner(session_, target_, opsets);
  inner.frame_ = {&function, &caller, is_standard, frame_.depth + 1};
  inner.hide_names();
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    const Entry* argument = i < arguments.size() ? arguments[i] : nullptr;
    if (argument) inner.define(body.inputs[i].name, target_.local(argument->datum), {argument});
    if (!argument) inner.define(body.inputs[i].name, Datum::Kind::none);
  }
  Data results = inner.run(body);
  results.resize(caller.outputs.size());
  return results;
}

OnnxNode Scope::with_callers_attributes(const OnnxNode& node) const {
  OnnxNode resolved = node;
  resolved.attributes.clear();
  const std::vector<OnnxAttribute>& defaults = frame_.function->defaults;
  for (const OnnxAttribute& attribute : node.attributes) {
    const OnnxAttribute* given =
        attribute.reference.empty() ? &attribute : frame_.caller->attribute(attribute.reference);
    const auto fallback = std::ranges::find(defaults, attribute.reference, &OnnxAttribute::name);
    if (given || fallback != defaults.end())
      resolved.attributes.emplace_back(given ? *given : *fallback).name = attribute.name;
  }
  return resolved;
}

}  // namespace cutaway::importer
