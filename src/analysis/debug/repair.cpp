#include "analysis/debug/repair.h"

#include <algorithm>
#include <set>

#include "analysis/debug/explain.h"
#include "base/codes.h"
#include "base/log.h"
#include "onnx/edit/transforms.h"

namespace cutaway::debug {
namespace {

constexpr double kPruningSeconds = 20;

class Search {
 public:
  Search(const Graph& graph, const std::vector<Tensor>& inputs, DType half, const Settings& settings)
      : graph_(graph),
        inputs_(inputs),
        settings_(settings),
        values_(values_by_name(graph)),
        calculator_(settings.reference_only),
        conversion_{half, std::vector<bool>(graph.provenance().nodes().size()), /*isolates=*/false} {}

  // Each run keeps every node that goes wrong, and carries on from its right values, so that a few runs are enough.
  void grow() {
    for (bool has_grown = true; has_grown;) {
      std::vector<int> more;
      walk([&](Value value, Lanes& lanes) {
        const size_t before = more.size();
        add_suspects(value, more);
        if (more.size() == before) {
          throw Error(codes::no_repair, "`{}` goes wrong even with all that comes before it in fp32", value.name())
              .help("the model's own types round it: export it in fp32, or allow more with --tolerance");
        }
        lanes.simulated = lanes.right.converted(value.dtype());
      });
      for (const int node : more) conversion_.is_kept[node] = true;
      has_grown = !more.empty();
      log_detail("keeping {} nodes in fp32", kept().size());
    }
  }

  // Tries runs of nodes, of halving length. Nodes of one type go together, as repeated blocks need the same ones.
  void prune() {
    const Stopwatch clock;
    std::vector<int> nodes = kept();
    std::ranges::stable_sort(nodes, {}, [&](int node) { return graph_.provenance().nodes()[node].op_type; });
    for (size_t length = divide_up(nodes.size(), 2); length > 0; length = length == 1 ? 0 : divide_up(length, 2)) {
      for (size_t first = 0; first < nodes.size() && clock.seconds() < kPruningSeconds;) {
        const auto begin = nodes.begin() + first;
        const auto end = nodes.begin() + std::min(first + length, nodes.size());
        std::for_each(begin, end, [&](int node) { conversion_.is_kept[node] = false; });
        if (is_right()) {
          nodes.erase(begin, end);
        } else {
          std::for_each(begin, end, [&](int node) { conversion_.is_kept[node] = true; });
          first += length;
        }
      }
    }
  }

  std::vector<int> kept() const {
    std::vector<int> nodes;
    for (int node = 0; node < std::ssize(conversion_.is_kept); ++node) {
      if (conversion_.is_kept[node]) nodes.push_back(node);
    }
    return nodes;
  }

 private:
  void walk(const std::function<void(Value, Lanes&)>& on_bad) {
    const Walk::Rules rules{calculator_, &conversion_, [&](Value value, Lanes& lanes) {
                              if (settings_.progress) settings_.progress({"searching"});
                              if (judge(value, lanes, conversion_, settings_.tolerance.value_or(kHalfTolerance)).is_bad)
                                on_bad(value, lanes);
                            }};
    Walk(graph_, inputs_, rules).finish();
  }

  bool is_right() {
    struct WentWrong {};
    try {
      walk([](Value /*value*/, Lanes& /*lanes*/) { throw WentWrong(); });
    } catch (const WentWrong&) {
      return false;
    }
    return true;
  }

  // The node itself or, if it is kept already, the converted nodes that feed it. Each time that it is still wrong, the
  // search reaches twice as far upstream.
  void add_suspects(Value bad, std::vector<int>& nodes) {
    const int reach = 1 << std::min(conversion_.keeps(bad.node()) ? failures_[bad.name()]++ : 0, 20);
    std::set<const Node*> seen;
    for (std::vector<std::pair<Value, int>> pending{{bad, reach}}; !pending.empty();) {
      auto [value, left] = pending.back();
      pending.pop_back();
      const Node& node = value.node();
      if (node.op().role() == Role::source || node.origins().empty() || !seen.insert(&node).second) continue;
      if (!conversion_.keeps(node)) {
        nodes.push_back(node.origins().back());
        if (--left == 0) continue;
      }
      for (const Value operand : named_operands(value, values_)) pending.emplace_back(operand, left);
    }
  }

  const Graph& graph_;
  const std::vector<Tensor>& inputs_;
  const Settings& settings_;
  NamedValues values_;
  Calculator calculator_;
  Conversion conversion_;
  std::map<std::string, int> failures_;
};

double worst_error(const std::vector<Tensor>& actual, const std::vector<Lanes>& expected) {
  double worst = 0;
  for (size_t i = 0; i < actual.size(); ++i) worst = std::max(worst, compare(actual[i], expected[i].right).error);
  return worst;
}

}  // namespace

Repair find_repair(const Case& given, const Graph& graph, BuildOptions options, const Settings& settings) {
  const DType half = options.precision == Precision::bf16 ? DType::bf16 : DType::f16;
  const std::vector<Tensor> inputs = given.tensors();
  Search search(graph, inputs, half, settings);
  search.grow();
  search.prune();
  options.fp32_nodes = graph.provenance().names(search.kept());

  edit::Draft draft(given.model);
  edit::convert_to_half(draft, half, {options.fp32_nodes.begin(), options.fp32_nodes.end()});
  Repair repair{options.fp32_nodes, draft.model()};

  Calculator calculator(settings.reference_only);
  const std::vector<Lanes> expected = Walk(graph, inputs, {calculator}).finish();
  const Graph mixed = import_for({repair.model, given.inputs});
  const Conversion as_declared{.isolates = false};
  std::vector<Tensor> outputs;
  for (const Lanes& lanes : Walk(mixed, inputs, {calculator, &as_declared}).finish())
    outputs.push_back(lanes.simulated);
  repair.model_error = worst_error(outputs, expected);
  repair.engine_error = worst_error(Engine::build(given.model, options).run(inputs), expected);

  const double tolerance = settings.tolerance.value_or(kHalfTolerance);
  if (std::max(repair.model_error, repair.engine_error) <= tolerance) return repair;
  throw Error(codes::no_repair, "with {} nodes in fp32 the simulation is right, but not the {}", repair.nodes.size(),
              repair.model_error > tolerance ? "mixed-precision model" : "engine")
      .note("the outputs' error is {:.2g} in the model, and {:.2g} in the engine", repair.model_error,
            repair.engine_error)
      .note("the nodes are `{}`", joined(repair.nodes, "`, `"))
      .help("run `cutaway debug` with --precision and these as --fp32-node, to see what else goes wrong");
}

}  // namespace cutaway::debug
