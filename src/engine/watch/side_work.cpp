#include "engine/watch/side_work.h"

#include <algorithm>
#include <limits>

#include "evaluate/binding.h"
#include "evaluate/cut.h"
#include "ops/builder.h"

namespace cutaway {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Gives the lowest, the highest, the sum of each element's share of the mean, the NaNs, and the histogram.
Graph statistics_graph(DType dtype) {
  Graph graph;
  const Size length = Size::symbol("length");
  const DType wide = is_float(dtype) && dtype != DType::f64 ? DType::f32 : DType::f64;
  const Value x = cast(graph.add_input("x", {dtype, {1, length}}), wide);
  const auto count = [](Value condition) { return reduce(Reduction::sum, cast(condition, DType::i32), {1}); };

  const Value is_finite = map(Fn::less, map(Fn::abs, x), kInfinity);
  const Value lowest = reduce(Reduction::min, select(is_finite, x, kInfinity), {1});
  const Value highest = reduce(Reduction::max, select(is_finite, x, -kInfinity), {1});
  // Each term is scaled first, as sums and differences of the largest floats would overflow.
  const Value mean = reduce(Reduction::sum, select(is_finite, x, 0) / size_scalar(graph, wide, length), {1});
  const Value place =
      select(map(Fn::less, lowest, highest), (x * 0.5 - lowest * 0.5) / (highest * 0.5 - lowest * 0.5), 0);
  const Value bin = map(Fn::min, map(Fn::floor, place * TensorStatistics::kBins), TensorStatistics::kBins - 1);
  const Value bins = unsqueeze(iota(graph, TensorStatistics::kBins, wide), 1);
  const Value histogram = count(map(Fn::equal, select(is_finite, bin, -1), bins));
  for (const Value result : {lowest, highest, mean, count(map(Fn::is_nan, x)), histogram}) graph.add_output("", result);
  return graph;
}

// Each plan copies its graph's provenance, so a recipe keeps only its own few nodes of the model's.
Graph with_own_provenance(Graph graph) {
  const std::vector<Node*> nodes = graph.nodes();
  if (std::ranges::any_of(nodes, [](const Node* node) { return node->op().role() == Role::dynamic; })) return graph;
  Graph result;
  result.provenance().generated_symbols = graph.provenance().generated_symbols;
  std::map<int, int> origins;
  std::map<Value, Value> copies;
  for (const Node* node : nodes) {
    Origins own;
    for (const int origin : node->origins()) {
      if (!origins.contains(origin)) origins[origin] = result.provenance().add(graph.provenance().nodes()[origin]);
      merge_into(own, {origins[origin]});
    }
    Values operands;
    for (const Value operand : node->operands()) operands.push_back(copies.at(operand));
    result.set_current_origins(std::move(own));
    copies[node->result()] = result.emit(node->op(), std::move(operands));
  }
  for (const Output& output : graph.outputs()) result.add_output(output.tensor, copies.at(output.value));
  return result;
}

}  // namespace

Arrays SideWork::run(const Program& program, const Arrays& inputs, const Bindings& bindings) {
  Arrays results = runner_.run(program, inputs, bindings);
  runner_.check_faults(program);
  return results;
}

Arrays SideWork::run(const std::string& key, const std::function<Graph()>& make, const Arrays& inputs) {
  constexpr size_t kMostPrograms = 512;
  if (!other_programs_.contains(key)) {
    if (other_programs_.size() == kMostPrograms) {
      runner_.latest_plans.clear();
      other_programs_.clear();
    }
    other_programs_.try_emplace(key, std::make_shared<Graph>(make()), compiler_.weights());
  }
  return run(other_programs_.at(key), inputs, {});
}

Array SideWork::in_model_form(const Array& stored, const Tap& tap, DType dtype, const Bindings& bindings) {
  Graph graph = view_graph(tap.stored, tap.views, dtype, bindings);
  const auto moves_nothing = [](const Node* node) { return node->op().is<Input>() || node->op().is<Reshape>(); };
  if (std::ranges::all_of(graph.nodes(), moves_nothing)) {
    return {dtype, to_ints(graph.outputs()[0].value.shape()), stored.memory()};
  }
  return run(to_string(graph), [&] { return std::move(graph); }, {stored})[0];
}

const SideWork::Recipe& SideWork::recipe(const SourceGraph& source, int tensor) {
  Recipe& recipe = recipes_[{&source, tensor}];
  if (recipe.graph) return recipe;
  const Value wanted = source.tensors()[tensor].value;
  Cut cut = cut_out(source.graph(), {wanted},
                    [&](Value value) { return value != wanted && !value.as<Constant>() && source.find(value) >= 0; });
  for (const Value input : cut.inputs) recipe.operands.push_back(source.find(input));
  recipe.symbols = free_symbols(cut.graph);
  recipe.graph = std::make_shared<Graph>(with_own_provenance(std::move(cut.graph)));
  return recipe;
}

bool SideWork::can_recompute(const SourceGraph& source, int tensor, const Bindings& bindings) {
  const SourceGraph::Tensor& wanted = source.tensors()[tensor];
  return wanted.is_repeatable && !wanted.value.as<Input>() &&
         std::ranges::all_of(recipe(source, tensor).symbols,
                             [&](const std::string& symbol) { return bindings.find(symbol).has_value(); });
}

Array SideWork::recompute(const SourceGraph& source, int tensor, const std::map<int, Array>& known,
                          const Bindings& bindings) {
  const Recipe& how = recipe(source, tensor);
  Arrays operands;
  for (const int operand : how.operands) operands.push_back(known.at(operand));
  const Program& program = recipe_programs_.try_emplace(&how, how.graph, compiler_.weights()).first->second;
  Array result = run(program, operands, bindings)[0];

  // A plan with weights would hold a second copy of them.
  const auto is_weight = [](const Node* node) {
    return node->op().is<Constant>() && node->types()[0].bytes() > 1 << 16;
  };
  if (std::ranges::any_of(how.graph->nodes(), is_weight)) {
    runner_.latest_plans.clear();
    executor().forget_plans();
    recipe_programs_.erase(&how);
  }
  return result;
}

TensorStatistics SideWork::statistics(const Array& array) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  const int64_t count = product(array.shape());
  TensorStatistics result{kNan, kNan, kNan};
  if (count == 0) return result;
  const Array row(array.dtype(), {1, count}, executor().to_device(array).memory());
  const Arrays parts =
      run(formatted("statistics of {}", array.dtype()), [&] { return statistics_graph(array.dtype()); }, {row});
  const auto number = [&](size_t part) { return executor().to_host(parts[part]).get(0); };

  std::ranges::copy(executor().to_host(parts[4]).to_ints(), result.histogram.begin());
  int64_t finite = 0;
  for (const int64_t elements : result.histogram) finite += elements;
  result.nans = number(3).integer();
  result.infinities = count - finite - result.nans;
  if (finite == 0) return result;
  result.lowest = number(0).real();
  result.highest = number(1).real();
  result.mean = number(2).real() * (static_cast<double>(count) / static_cast<double>(finite));
  return result;
}

}  // namespace cutaway
