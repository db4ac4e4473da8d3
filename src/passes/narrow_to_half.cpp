#include <algorithm>
#include <map>

#include "base/mapped_pages.h"
#include "passes/graph_copy.h"
#include "passes/match.h"
#include "passes/rules.h"
#include "passes/value_ranges.h"

// The precision policy. Products get half-precision operands, and so does what lies between products, where its range
// allows. Whatever follows the last product stays in f32.
namespace cutaway::passes {
namespace {

enum class Treatment : uint8_t {
  wide,    // It computes in its own types.
  stored,  // It computes in f32, and its result is stored in half precision.
  narrow,  // Its operands and its result are in half precision.
};

// A norm's scale and bias, and attention's mask, may be f32 beside half-precision data.
bool is_data_operand(const Node& node, size_t position) {
  const Op& op = node.op();
  if (op.is<LayerNorm>() || op.is<RmsNorm>() || op.is<GroupNorm>()) return position == 0;
  return !op.is<Attention>() || position < 3;
}

class Policy {
 public:
  Policy(const Graph& graph, DType half)
      : provenance_(graph.provenance()),
        half_(half),
        ranges_(value_ranges(graph, half)),
        treatments_(graph.id_limit(), Treatment::wide),
        feeds_product_(graph.id_limit()) {
    const std::vector<Node*> nodes = graph.nodes();
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      treatments_[(*node)->id()] = choose(**node);
      if (!feeds_product_[(*node)->id()] && !(is_product(**node) && (*this)[**node] == Treatment::narrow)) continue;
      for (const Value operand : (*node)->operands()) feeds_product_[operand.node().id()] = true;
    }
  }

  Treatment operator[](const Node& node) const { return treatments_[node.id()]; }

 private:
  Treatment choose(const Node& node) const {
    if (node.types().size() != 1 || node.result().dtype() != DType::f32 || is_exempt(node)) return Treatment::wide;
    if (is_product(node)) return choose_for_product(node);
    const Range range = ranges_[node.id()];
    if (range == Range::weight ? !is_read_narrow(node.result())
                               : range != Range::activation || !feeds_product_[node.id()]) {
      return Treatment::wide;
    }
    if (computes_narrow(node)) return Treatment::narrow;
    const Value reader = sole_reader(node.result());
    const bool stays_in_kernel = reader && reader.as<Map>() && (*this)[reader.node()] != Treatment::narrow;
    return stays_in_kernel ? Treatment::wide : Treatment::stored;
  }

  Treatment choose_for_product(const Node& node) const {
    if (!needs_f32(node, ranges_, half_)) return Treatment::narrow;
    provenance_.misses.insert({node.origins(), "narrow_to_half", formatted("an operand may not fit into {}", half_)});
    return Treatment::wide;
  }

  bool is_exempt(const Node& node) const {
    return std::ranges::find_first_of(node.origins(), provenance_.keep_precision) != node.origins().end();
  }

  bool is_read_narrow(Value x) const {
    return !x.is_output() && std::ranges::all_of(x.readers(), [&](const Node* reader) {
      const auto position = std::ranges::find(reader->operands(), x) - reader->operands().begin();
      return (*this)[*reader] == Treatment::narrow && is_data_operand(*reader, position);
    });
  }

  bool computes_narrow(const Node& node) const {
    const auto* pool = node.op().as<Pool>();
    if (node.op().is<Cast>() || (pool && pool->reduction == Reduction::sum)) return false;
    for (size_t position = 0; position < node.operands().size(); ++position) {
      const Value operand = node.operands()[position];
      if (operand.dtype() != DType::f32 || !is_data_operand(node, position)) continue;
      if (ranges_[operand.node().id()] > Range::activation || loses_digits(operand) || is_window_sum(operand))
        return false;
    }
    return true;
  }

  // Rounding a number such as 1/6 would err the same way in every element.
  bool loses_digits(Value x) const {
    const std::optional<double> number = real_constant(x);
    return number && constant_of(x)->converted(half_).get(0).real() != *number;
  }

  // It may overflow until it is scaled to an average.
  static bool is_window_sum(Value x) { return x.as<Pool>() && x.as<Pool>()->reduction == Reduction::sum; }

  Provenance& provenance_;
  DType half_;
  std::vector<Range> ranges_;
  std::vector<Treatment> treatments_;
  std::vector<bool> feeds_product_;
};

class Narrower {
 public:
  Narrower(const Graph& graph, DType half) : old_(graph), half_(half), policy_(graph, half), copy_(graph) {}

  Graph run() && {
    for (const Node* node : old_.nodes()) copy_.set(*node, converted(*node));
    for (const Output& output : old_.outputs()) {
      copy_.graph().set_current_origins(output.value.node().origins());
      copy_.graph().add_output(output.tensor, wide(output.value));
    }
    return std::move(copy_).finish();
  }

 private:
  Values converted(const Node& node) {
    const Treatment treatment = policy_[node];
    if (const auto* constant = node.op().as<Constant>(); constant && treatment == Treatment::narrow) {
      return copy_.emit(node, Constant{narrowed(constant->tensor)}, {});
    }
    copy_.graph().set_current_origins(node.origins());
    Values operands;
    for (const Value operand : node.operands()) {
      const bool narrows = treatment == Treatment::narrow && operand.dtype() == DType::f32;
      operands.push_back(!narrows                                 ? wide(operand)
                         : is_data_operand(node, operands.size()) ? narrow(operand)
                                                                  : copy_[operand]);
    }
    const Values results = copy_.emit(node, node.op(), operands);
    return treatment == Treatment::stored ? Values{soft_cast(results[0], half_)} : results;
  }

  Tensor narrowed(const Tensor& weights) const {
    Tensor result = weights.converted(half_);
    release_mapped_pages(weights.data(), weights.bytes());
    return result;
  }

  // Each reader gets a cast of its own, which becomes part of its load.
  Value wide(Value old) const { return cast(copy_[old], old.dtype()); }

  Value narrow(Value old) {
    const Value x = copy_[old];
    if (x.dtype() == half_) return x;
    Value& known = narrowed_[x];
    if (!known) known = constant_of(x) ? constant(x.graph(), narrowed(*constant_of(x))) : soft_cast(x, half_);
    return known;
  }

  const Graph& old_;
  DType half_;
  Policy policy_;
  GraphCopy copy_;
  std::map<Value, Value> narrowed_;
};

}  // namespace

void narrow_to_half(Graph& graph, DType half) {
  graph = Narrower(graph, half).run();
  const Rewriter remove_unread_constants(graph);
}

}  // namespace cutaway::passes
