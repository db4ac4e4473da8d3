#include "analysis/debug/examine.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "base/codes.h"
#include "base/log.h"
#include "evaluate/control_flow.h"
#include "ops/builder.h"

namespace cutaway::debug {
namespace {

std::optional<DType> half_of(const Graph& graph, Precision precision) {
  if (precision == Precision::fp16 || precision == Precision::bf16)
    return precision == Precision::fp16 ? DType::f16 : DType::bf16;
  for (const Node* node : graph.nodes()) {
    for (const Type& type : node->types()) {
      if (is_half(type.dtype)) return type.dtype;
    }
  }
  return std::nullopt;
}

// Adds the nodes whose results follow from random numbers, which no two runtimes draw alike. Returns whether there are
// any.
bool find_random(const Graph& graph, bool inputs_are_random, std::set<const Node*>& found) {
  const size_t before = found.size();
  bool sizes_are_random = false;
  for (const Node* node : graph.nodes()) {
    bool is_random =
        node->op().is<Random>() || (inputs_are_random && node->op().is<Input>()) ||
        (sizes_are_random && !std::ranges::all_of(node->types(), is_static, &Type::shape)) ||
        std::ranges::any_of(node->operands(), [&](Value operand) { return found.contains(&operand.node()); });
    for (const std::shared_ptr<const Graph>& subgraph : subgraphs_of(*node))
      is_random |= find_random(*subgraph, is_random, found);
    if (is_random) found.insert(node);
    sizes_are_random |= is_random && node->op().role() == Role::dynamic;
  }
  return found.size() > before;
}

// Other frameworks often add or drop axes of size 1.
Tensor shaped_like(const Tensor& tensor, const Ints& shape) {
  const auto squeezed = [](Ints sizes) {
    std::erase(sizes, 1);
    return sizes;
  };
  return squeezed(tensor.shape()) == squeezed(shape) ? tensor.reshaped(shape) : tensor;
}

// Whether `holds` for a tensor upstream, as far as the nearest that were put right, which are those in `own`.
bool reads_any(Value value, const std::function<bool(Value)>& holds, const std::map<std::string, double>& own,
               const NamedValues& values) {
  std::set<Value> seen;
  for (Values pending = named_operands(value, values); !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (holds(next)) return true;
    if (!seen.insert(next).second || own.contains(next.name())) continue;
    std::ranges::copy(named_operands(next, values), std::back_inserter(pending));
  }
  return false;
}

bool is_product(std::string_view op_type) {
  return std::ranges::any_of(std::array{"Conv", "Gemm", "MatMul"},
                             [&](const char* part) { return op_type.find(part) != std::string_view::npos; });
}

// An error is a layer's own only if all that the layer read had been put right.
void record_own_errors(Examination& examination, const std::map<std::string, double>& own, const std::set<Value>& unfit,
                       const NamedValues& values) {
  // Integer layers hand on bytes that equal no tensor of the model, and so cannot be put right.
  std::map<Value, std::string> unseen;
  for (const TensorError& error : examination.tensors) {
    if (!own.contains(error.tensor) && error.node && is_product(error.node->op_type) &&
        error.total.error > examination.tolerance / 10)
      unseen[values.at(error.tensor)] = error.node->name;
  }
  for (TensorError& error : examination.tensors) {
    if (!own.contains(error.tensor)) continue;
    const auto is_of_another_layer = [&](Value other) {
      return unseen.contains(other) && std::ranges::count(error.layer_nodes, unseen.at(other)) == 0;
    };
    const auto is_unfit = [&](Value other) { return unfit.contains(other); };
    const Value value = values.at(error.tensor);
    error.follows_unseen_layers = !unseen.empty() && reads_any(value, is_of_another_layer, own, values);
    if (!error.follows_unseen_layers && (unfit.empty() || !reads_any(value, is_unfit, own, values)))
      error.own = own.at(error.tensor);
  }
}

void run_listening(Context& context, const std::set<std::string>& tensors, Oracle& oracle,
                   const std::function<void(const DebugTensor&, const Tensor& expected)>& receive) {
  if (tensors.empty()) return;
  oracle.begin(tensors);
  context.set_all_tensors_debug_state(false);
  context.watch({tensors.begin(), tensors.end()});
  context.set_debug_listener([&](const DebugTensor& tensor) {
    if (const std::optional<Tensor> expected = oracle.take(tensor.name))
      receive(tensor, shaped_like(*expected, tensor.shape));
  });
  context.enqueue();
  context.wait();
}

}  // namespace

double default_tolerance(const Graph& graph, Precision precision) {
  const std::optional<DType> half = half_of(graph, precision);
  if (half == DType::bf16) return 8 * kHalfTolerance;  // It has three bits fewer.
  // A value on the edge between two steps of a quantiser may go either way.
  const auto quantises = [](const Node* node) {
    return node->op().is<Cast>() && is_float(node->operands()[0].dtype()) && node->types()[0].dtype != DType::boolean &&
           byte_size(node->types()[0].dtype) == 1;
  };
  if (std::ranges::any_of(graph.nodes(), quantises)) return 0.1;
  return half || precision == Precision::tf32 ? kHalfTolerance : 1e-3;
}

Examination examine(const Engine& engine, const Graph& graph, const std::vector<Tensor>& inputs, Oracle& oracle,
                    const Settings& settings) {
  const Precision precision = engine.options().precision;
  Examination examination;
  examination.subject = formatted("the {} engine on {}", precision, engine.device_name());
  examination.reference = oracle.description();
  examination.tolerance = settings.tolerance.value_or(default_tolerance(graph, precision));

  const NamedValues values = values_by_name(graph);
  std::set<const Node*> random;
  if (find_random(graph, /*inputs_are_random=*/false, random)) {
    Diagnostic warning =
        Error(codes::debug_silent, "the model draws random numbers, so what follows from them is not compared")
            .help("--simulate compares those tensors too, on one draw")
            .primary();
    warning.severity = Severity::warning;
    examination.diagnostics.push_back(warning);
  }
  std::set<std::string> tensors;
  for (const auto& [name, value] : values) {
    if (value.node().op().role() != Role::source && !random.contains(&value.node())) tensors.insert(name);
  }
  const int total = static_cast<int>(tensors.size());
  Context context = engine.create_context();
  context.set_inputs(inputs);

  // An exposed tensor is no work of the engine's kernels, so it shows how error spreads, but is never to blame.
  std::string first_bad;
  std::set<std::string> written;
  run_listening(context, tensors, oracle, [&](const DebugTensor& tensor, const Tensor& expected) {
    const Difference difference = compare(tensor.read(), expected);
    const bool is_bad = difference.error > examination.tolerance && !tensor.is_exposed;
    if (is_bad && first_bad.empty()) first_bad = tensor.name;
    if (tensor.overwrite) written.insert(tensor.name);
    examination.record({tensor.name, tensor.node, tensor.shape, tensor.stored_as, difference, std::nullopt, false,
                        is_bad, tensor.is_exposed, tensor.layer, tensor.tactic, tensor.layer_nodes});
    if (settings.progress) settings.progress({"comparing", static_cast<int>(examination.tensors.size()), total});
  });
  if (examination.tensors.empty() && !tensors.empty()) {
    throw Error(codes::unknown_name, "none of {} is a tensor of the model", oracle.description())
        .help("name each file after its ONNX tensor, as `cutaway debug --save` does");
  }
  for (const Output& output : graph.outputs()) {
    if (const TensorError* known = examination.find(output.tensor))
      examination.outputs.emplace_back(output.tensor, known->total);
  }

  std::map<std::string, double> own;
  std::set<Value> unfit;  // Their right values overflow the type that they are stored in.
  run_listening(context, written, oracle, [&](const DebugTensor& tensor, const Tensor& expected) {
    if (!tensor.overwrite) return;
    if (compare(rounded(expected, tensor.stored_as), expected).new_infinities > 0) unfit.insert(values.at(tensor.name));
    own[tensor.name] = std::max(own[tensor.name], compare(tensor.read(), expected).error);
    if (expected.shape() == tensor.shape) tensor.overwrite(expected);
    if (settings.progress)
      settings.progress({"isolating", static_cast<int>(own.size()), static_cast<int>(written.size())});
  });
  record_own_errors(examination, own, unfit, values);
  explain(examination, first_bad, values, half_of(graph, precision));
  return examination;
}

Graph graph_for(const Engine& engine, const std::vector<Tensor>& inputs) {
  Context context = engine.create_context();
  context.set_inputs(inputs);
  return context.unoptimised_graph();
}

Examination examine(const Engine& engine, const std::vector<Tensor>& inputs, const Settings& settings) {
  const Graph graph = graph_for(engine, inputs);
  return examine(engine, graph, inputs, *computing_oracle(graph, inputs, settings.reference_only), settings);
}

Bisection bisect(const std::function<Engine(std::optional<int64_t>)>& build, const std::vector<Tensor>& inputs,
                 const Settings& settings) {
  const Engine whole = build(std::nullopt);
  const Graph graph = graph_for(whole, inputs);
  const double tolerance = settings.tolerance.value_or(default_tolerance(graph, whole.options().precision));
  Calculator calculator(settings.reference_only);
  const std::vector<Lanes> expected = Walk(graph, inputs, {calculator}).finish();
  const auto is_wrong = [&](const Engine& engine) {
    return !std::ranges::equal(engine.run(inputs), expected, [&](const Tensor& actual, const Lanes& right) {
      return compare(actual, right.right).error <= tolerance;
    });
  };
  if (!is_wrong(whole)) return {};

  // The limit doubles until the outputs are wrong, and the gap then halves.
  int64_t right = -1;
  Bisection wrong;
  while (!wrong.rewrites || *wrong.rewrites - right > 1) {
    const int64_t limit = wrong.rewrites ? std::midpoint(right, *wrong.rewrites) : right < 0 ? 0 : 2 * right + 16;
    const Engine engine = build(limit);
    const bool fails = (limit > 0 && engine.last_rewrite().empty() && !wrong.rewrites) || is_wrong(engine);
    log_detail("after {} rewrites, the outputs are {}", limit, fails ? "wrong" : "right");
    if (fails) {
      wrong = {limit, engine.last_rewrite()};
    } else {
      right = limit;
    }
  }
  return wrong;
}

}  // namespace cutaway::debug
