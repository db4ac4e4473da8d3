// If.
#include <algorithm>

#include "onnx/operators/loop.h"
#include "onnx/operators/operators.h"
#include "onnx/scope.h"

namespace cutaway::importer {
namespace {

// One branch, imported into a graph of its own.
struct Branch {
  Branch(Call& n, std::string_view attribute, const Values& shared_captures)
      : onnx(n.subgraph(attribute, 0, n.result_count())), target(n.target()), scope(n.scope(), target) {
    for (const Value capture : shared_captures) target.local(capture);
    Session& session = scope.session();
    Diagnostics earlier = std::exchange(session.result.diagnostics, {});
    const bool was_complete = std::exchange(session.is_complete, true);
    try {
      results = scope.run(onnx);
    } catch (const Error& error) {
      session.report(error.primary());  // In a function, faults are thrown.
    }
    diagnostics = std::exchange(session.result.diagnostics, std::move(earlier));
    is_complete = std::exchange(session.is_complete, was_complete);
  }

  bool fails_by_shape_alone() const {
    return has_errors(diagnostics) && std::ranges::all_of(diagnostics, [](const Diagnostic& each) {
             return each.code.name == codes::shape_mismatch.name || each.code.name == codes::index_out_of_range.name ||
                    each.code.name == codes::invalid_attribute.name || each.severity != Severity::error;
           });
  }

  const OnnxGraph& onnx;
  Target target;
  Scope scope;
  Data results;
  Diagnostics diagnostics;
  bool is_complete = true;
};

Values tensors_in(const Data& data) {
  Values values;
  for (const Datum& datum : data) {
    if (datum.value) values.push_back(datum.value);
    values.insert(values.end(), datum.items.begin(), datum.items.end());
  }
  return values;
}

Data with_tensors(Data data, const Values& values) {
  auto next = values.begin();
  for (Datum& datum : data) {
    if (datum.value) datum.value = *next++;
    for (Value& item : datum.items) item = *next++;
  }
  return data;
}

Error differing_types(const Branch& then, const Branch& otherwise, size_t position) {
  Error error(codes::type_mismatch, "the branches give {} and {} for output {}",
              long_name(then.results[position].value.dtype()), long_name(otherwise.results[position].value.dtype()),
              position);
  for (const Branch* branch : {&then, &otherwise}) {
    const Entry* root = branch->scope.find(branch->onnx.outputs[position].name);
    const DType dtype = root->datum.value.dtype();
    const auto has_dtype = [&](const Entry* entry) {
      return entry->datum.value && entry->datum.value.dtype() == dtype;
    };
    while (std::ranges::any_of(root->upstream, has_dtype)) root = *std::ranges::find_if(root->upstream, has_dtype);
    const std::string& origin = root->producer ? root->producer->display_name() : root->name;
    error.primary().origins.push_back(origin);
    error.primary().notes.push_back(
        formatted("the {} branch has its {} from `{}`", branch == &then ? "then" : "else", long_name(dtype), origin));
  }
  return std::move(error).help("insert a Cast at the end of one branch, so that both give one type");
}

// Whether the results have the same structure, so that one set of types describes both.
bool are_alike(const Branch& then, const Branch& otherwise) {
  for (size_t i = 0; i < then.results.size(); ++i) {
    const Datum& a = then.results[i];
    const Datum& b = otherwise.results[i];
    if (a.kind != b.kind || a.items.size() != b.items.size()) return false;
    if (a.value && a.value.dtype() != b.value.dtype()) throw differing_types(then, otherwise, i);
  }
  return std::ranges::equal(tensors_in(then.results), tensors_in(otherwise.results),
                            [](Value a, Value b) { return a.rank() == b.rank() && a.dtype() == b.dtype(); });
}

std::shared_ptr<const Graph> finished(Branch& branch, const Values& captures, const Types& types) {
  if (branch.is_complete) {
    for (const Value capture : captures) branch.target.local(capture);
    for (const Value result : tensors_in(branch.results)) branch.target.graph.add_output(result.name(), result);
    return std::make_shared<Graph>(branch.target.finish());
  }
  // The fault is raised if the branch is ever taken.
  auto graph = std::make_shared<Graph>(branch.target.graph.shared_provenance());
  graph->set_current_origins(branch.target.graph.current_origins());
  for (const Value capture : captures) graph->emit(Input{capture.name(), capture.type()});
  const auto raise = [faults = branch.diagnostics](const std::vector<Tensor>&) -> std::vector<Tensor> {
    throw Error(faults);
  };
  for (const Value result : graph->add(HostCall{"fault", raise, types}, {}).results())
    graph->add_output("never", result);
  return graph;
}

Data if_then_else(Call& n) {
  const Value condition = n.single(0);
  const std::optional<Shape> known = n.known().sizes(condition);
  if ((known && is_static(*known)) || n.known().is_constant(condition)) {
    const bool holds = known ? known->at(0) != 0 : n.integer(0) != 0;
    return Scope(n.scope(), n.target()).run(n.subgraph(holds ? "then_branch" : "else_branch", 0, n.result_count()));
  }

  Session& session = n.scope().session();
  const int first_symbol = n.graph().provenance().generated_symbols;
  Branch then(n, "then_branch", {});
  Branch otherwise(n, "else_branch", then.target.captures());
  // A branch need not fit the sizes at which it is not taken.
  const bool may_be_idle = known || !session.options.shapes.empty();
  const bool one_is_idle = may_be_idle && then.is_complete != otherwise.is_complete &&
                           (then.fails_by_shape_alone() || otherwise.fails_by_shape_alone());
  for (const Branch* branch : {&then, &otherwise}) {
    if (one_is_idle && !branch->is_complete) continue;
    for (const Diagnostic& diagnostic : branch->diagnostics) session.report(diagnostic);
  }
  if (!one_is_idle && !(then.is_complete && otherwise.is_complete)) throw Unknown();
  if (!one_is_idle && !are_alike(then, otherwise)) n.defer(*n.entry(0), /*needs_elements=*/true);

  const Data shown = then.is_complete ? then.results : otherwise.results;
  const Values first = tensors_in(shown);
  const Values second = one_is_idle ? first : tensors_in(otherwise.results);
  Types types;
  for (size_t i = 0; i < first.size(); ++i) {
    Type& type = types.emplace_back(seen_from_outside(n.graph(), first[i].type(), first_symbol));
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (first[i].dim(axis) != second[i].dim(axis)) type.shape[axis] = n.graph().fresh_symbol("size");
    }
  }
  Values operands = otherwise.target.captures();
  const If choice{finished(then, operands, types), finished(otherwise, operands, types), types};
  operands.insert(operands.begin(), condition);
  return with_tensors(shown, n.graph().add(choice, operands).results());
}

constexpr Operator kOperators[] = {{"If", if_then_else}};

}  // namespace

Family branch_operators() { return kOperators; }

}  // namespace cutaway::importer
