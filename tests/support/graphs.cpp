#include "support/graphs.h"

#include "evaluate/evaluate.h"

namespace cutaway {
namespace {

struct SameOutputs {
  using is_gtest_matcher = void;

  bool MatchAndExplain(const Graph& actual, testing::MatchResultListener* listener) const {
    const std::vector<Tensor> inputs = random_inputs(*expected, bindings);
    return AreCloseTo(evaluate(*expected, inputs, bindings), tolerance)
        .MatchAndExplain(evaluate(actual, inputs, bindings), listener);
  }
  void DescribeTo(std::ostream* stream) const { *stream << "computes the same as\n" << to_string(*expected); }
  void DescribeNegationTo(std::ostream* stream) const { *stream << "differs from\n" << to_string(*expected); }

  const Graph* expected;
  Bindings bindings;
  double tolerance;
};

}  // namespace

void begin_node(Graph& graph, const std::string& name, const std::string& op_type) {
  Provenance& provenance = graph.provenance();
  graph.set_current_origins({provenance.add({name, op_type, static_cast<int>(provenance.nodes().size())})});
}

Value random_constant(Graph& graph, const Ints& shape, DType dtype) {
  return constant(graph, random_tensor(dtype, shape, 1'000'000 + graph.id_limit()));
}

std::vector<Tensor> random_inputs(const Graph& graph, const Bindings& bindings, uint64_t seed) {
  std::vector<Tensor> inputs;
  for (const Value input : graph.inputs()) {
    const Ints shape = to_ints(substituted(input.shape(), bindings));
    inputs.push_back(random_tensor(input.dtype(), shape, seed * 100 + inputs.size()));
  }
  return inputs;
}

std::vector<std::string> op_names(const Graph& graph) {
  std::vector<std::string> names;
  for (const Node* node : graph.nodes()) {
    if (node->op().is<Input>() || node->op().is<Constant>()) continue;
    const auto* function = node->op().as<Map>();
    names.emplace_back(function ? to_string(function->fn) : node->op().name());
  }
  return names;
}

std::vector<std::string> origin_names(Value value) { return value.graph().provenance().names(value.node().origins()); }

testing::Matcher<const Graph&> ComputesSameAs(const Graph& expected, Bindings bindings, double tolerance) {
  return SameOutputs{&expected, std::move(bindings), tolerance};
}

Diagnostic fault_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.primary();
  }
  ADD_FAILURE() << "no error was thrown";
  return {};
}

void PrintTo(const Graph& graph, std::ostream* stream) { *stream << "\n" << to_string(graph); }

}  // namespace cutaway
