#include "analysis/debug/explain.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/debug/walk.h"
#include "base/codes.h"
#include "evaluate/control_flow.h"
#include "ops/builder.h"

namespace cutaway::debug {
namespace {

std::string_view spoken(DType dtype) {
  return dtype == DType::f16 ? "fp16" : dtype == DType::f32 ? "fp32" : to_string(dtype);
}
std::string percent(double share) {
  if (!std::isfinite(share)) return "any amount";
  return formatted(share >= 1 && share < 1e4 ? "{:.0f}%" : "{:.3g}%", 100 * share);
}
std::string number(double value) { return std::isnan(value) ? "NaN" : formatted("{:.6g}", value); }

std::string element(const TensorError& bad) {
  Ints index(bad.shape.size());
  int64_t rest = bad.total.position;
  for (size_t axis = index.size(); axis-- > 0; rest /= bad.shape[axis]) index[axis] = rest % bad.shape[axis];
  return index.empty() ? "its value" : formatted("element {}", index);
}

std::string kind_of(const TensorError& bad) {
  const Difference& total = bad.total;
  if (total.shape_differs) return "shape";
  if (bad.is_inexact_integer && total.new_infinities == 0) return "inexact-integer";
  if (total.new_nans > 0 || !bad.is_bad) return "nan";
  if (total.new_infinities > 0) return "overflow";
  const double smallest_normal = bad.stored_as == DType::f16 ? 0x1p-14 : 0x1p-126;
  return is_float(bad.stored_as) && total.largest > 0 && total.largest < smallest_normal ? "underflow" : "drift";
}

std::string headline(const TensorError& bad, const std::string& kind) {
  const Difference& total = bad.total;
  const std::string_view type = spoken(bad.stored_as);
  if (kind == "shape") return formatted("`{}` comes out in another shape, or from an index out of range", bad.tensor);
  if (kind == "nan" && !bad.is_bad) {
    return formatted("`{}` is NaN in {} of {} elements, in fp32 too", bad.tensor, total.shared_nans, total.count);
  }
  if (kind == "nan")
    return formatted("`{}` turns to NaN in {} of {} elements", bad.tensor, total.new_nans, total.count);
  if (kind == "inexact-integer") {
    return formatted("`{}` turns the integer {:.0f} into {:.0f}, as {} holds integers exactly only up to {}",
                     bad.tensor, total.expected, total.actual, type, bad.stored_as == DType::f16 ? 2048 : 256);
  }
  if (kind == "overflow" && total.largest > highest(bad.stored_as).real()) {
    return formatted("`{}` overflows to infinity: it reaches {}, and {} ends at {}", bad.tensor, number(total.largest),
                     type, number(highest(bad.stored_as).real()));
  }
  if (kind == "overflow") {
    return formatted("`{}` becomes infinite in {} of {} elements, where {} ends at {}", bad.tensor,
                     total.new_infinities, total.count, type, number(highest(bad.stored_as).real()));
  }
  if (kind == "underflow") {
    return formatted("`{}` underflows: its largest value is {}, and {} loses digits below {}", bad.tensor,
                     number(total.largest), type, bad.stored_as == DType::f16 ? "6.1e-05" : "1.2e-38");
  }
  return formatted("`{}` drifts by {} of its largest value", bad.tensor, percent(total.error));
}

// Looks upstream of the bad tensor, and adds what it finds to the diagnostic.
class Tracer {
 public:
  Tracer(const Examination& examination, const NamedValues& values, std::optional<DType> half, Diagnostic& diagnostic)
      : examination_(examination), values_(values), half_(half), diagnostic_(diagnostic) {}

  // Constants that the conversion ruins, and the zeros that come of them or of an underflow.
  void trace_lost_values(Value value, bool minds_zeros, int depth = 0) {
    for (const Value operand : named_operands(value, values_)) {
      if (!seen_.insert(operand).second) continue;
      if (const Tensor* constant = constant_of(operand); constant && half_) {
        const Difference loss = compare(rounded(*constant, *half_), *constant);
        if (loss.new_infinities == 0 && loss.error <= examination_.tolerance) continue;
        add(operand, formatted("the constant `{}` holds {}, which is {} in {}", operand.name(), number(loss.expected),
                               number(loss.actual), spoken(*half_)));
      } else if (const TensorError* known = examination_.find(operand.name())) {
        const bool has_zeros = minds_zeros && known->total.new_zeros > 0;
        if (has_zeros) {
          add(operand, formatted("`{}` is 0 in {} of {} elements where it should not be", operand.name(),
                                 known->total.new_zeros, known->total.count));
        }
        if (depth < kDeepest && (has_zeros || operand.node().op().role() == Role::view)) {
          trace_lost_values(operand, minds_zeros, depth + 1);
        }
      }
    }
  }

  // Follows the largest operand back to the node where the values grow large.
  void trace_growth(Value value) {
    const TensorError* operand = largest_operand(value);
    if (!operand) return;
    add(values_.at(operand->tensor),
        formatted("its operand `{}` reaches {}", operand->tensor, number(operand->total.largest)));
    const TensorError* grown = operand;
    const TensorError* before = largest_operand(values_.at(grown->tensor));
    for (; before && before->total.largest > grown->total.largest / 4;
         before = largest_operand(values_.at(grown->tensor))) {
      grown = before;
    }
    constexpr double kLeastLarge = 10;  // Nothing overflows from less, not even an exponential.
    if (grown == operand || !grown->node || grown->total.largest < kLeastLarge) return;
    add(values_.at(grown->tensor),
        formatted("the values grow large at `{}`{} to {}", grown->node->name,
                  before ? formatted(", from {}", number(before->total.largest)) : ",", number(grown->total.largest)));
  }

  // The nodes upstream that err most on their own.
  void trace_inherited(Value value) {
    std::vector<const TensorError*> upstream;
    std::set<Value> seen;
    for (Values pending = named_operands(value, values_); !pending.empty();) {
      const Value next = pending.back();
      pending.pop_back();
      if (!seen.insert(next).second) continue;
      if (const TensorError* known = examination_.find(next.name()); known && known->own > 0) upstream.push_back(known);
      std::ranges::copy(named_operands(next, values_), std::back_inserter(pending));
    }
    if (upstream.empty()) return;
    const TensorError& worst = **std::ranges::max_element(upstream, {}, &TensorError::own);
    add(values_.at(worst.tensor),
        formatted("upstream, `{}` errs most on its own, by {}{}", worst.tensor, percent(*worst.own),
                  worst.layer.empty() ? "" : formatted(", in {} by `{}`", worst.layer, worst.tactic)));
  }

  void add_origin(Value value) {
    const std::optional<SourceNode> node = producer_of(value);
    for (const std::string& name : {node ? node->name : value.name(), value.name()}) {
      if (std::ranges::count(diagnostic_.origins, name) == 0) diagnostic_.origins.push_back(name);
    }
  }

 private:
  static constexpr int kDeepest = 3;

  const TensorError* largest_operand(Value value) const {
    const TensorError* largest = nullptr;
    for (const Value operand : named_operands(value, values_)) {
      const TensorError* known = examination_.find(operand.name());
      if (known && (!largest || known->total.largest > largest->total.largest)) largest = known;
    }
    return largest;
  }

  void add(Value value, std::string note) {
    diagnostic_.notes.push_back(std::move(note));
    add_origin(value);
  }

  const Examination& examination_;
  const NamedValues& values_;
  std::optional<DType> half_;
  Diagnostic& diagnostic_;
  std::set<Value> seen_;
};

const TensorError* first_shared_nan(const Examination& examination) {
  if (std::ranges::none_of(examination.outputs, [](const auto& output) { return output.second.shared_nans > 0; }))
    return nullptr;
  const auto found =
      std::ranges::find_if(examination.tensors, [](const TensorError& one) { return one.total.shared_nans > 0; });
  return found == examination.tensors.end() ? nullptr : &*found;
}

void add_named(const Graph& graph, NamedValues& values) {
  for (const Node* node : graph.nodes()) {
    for (const Alias& alias : node->aliases()) {
      if (alias.views.empty()) values.try_emplace(alias.tensor, node->result(alias.result));
    }
  }
  for (const Node* node : graph.nodes()) {
    for (const std::shared_ptr<const Graph>& subgraph : subgraphs_of(*node)) add_named(*subgraph, values);
  }
}

}  // namespace

NamedValues values_by_name(const Graph& graph) {
  NamedValues values;
  add_named(graph, values);
  return values;
}

std::optional<SourceNode> producer_of(Value value) {
  if (value.node().origins().empty() || value.as<Input>()) return std::nullopt;
  return value.graph().provenance().nodes()[value.node().origins().back()];
}

Values named_operands(Value value, const NamedValues& values) {
  Values found;
  std::set<Value> seen;
  for (Values pending(value.node().operands().rbegin(), value.node().operands().rend()); !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (!seen.insert(next).second) continue;
    // What a subgraph captures stands for a tensor outside.
    const auto named = values.find(next.as<Input>() ? next.as<Input>()->tensor : next.name());
    if (named != values.end()) {
      found.push_back(named->second);
    } else {
      pending.insert(pending.end(), next.node().operands().rbegin(), next.node().operands().rend());
    }
  }
  return found;
}

void explain(Examination& examination, const std::string& first_bad, const NamedValues& values,
             std::optional<DType> half) {
  const TensorError* found = first_bad.empty() ? first_shared_nan(examination) : examination.find(first_bad);
  if (!found) return;
  const TensorError& bad = *found;
  const std::string kind = kind_of(bad);
  const bool is_own =
      !bad.is_bad || bad.is_inexact_integer ||
      (!bad.follows_unseen_layers && bad.own.value_or(1) > std::min(examination.tolerance, bad.total.error / 2));
  Diagnostic diagnostic{.code = codes::bad_numbers, .message = headline(bad, kind), .node = bad.node};
  std::vector<std::string>& notes = diagnostic.notes;
  if (bad.is_bad && kind != "shape") {
    notes.push_back(
        formatted("{} is {}, and should be {}", element(bad), number(bad.total.actual), number(bad.total.expected)));
  }
  if (bad.is_bad && bad.own) {
    notes.push_back(
        is_own ? "the error is its own: it goes wrong from the right inputs too"
               : formatted("the error is inherited: from the right inputs it is off by only {}", percent(*bad.own)));
  }
  if (bad.is_bad && bad.follows_unseen_layers)
    notes.emplace_back("the error may be inherited: the layers before it could not be given the right values");
  if (!bad.layer.empty()) {
    notes.push_back(formatted("the layer {} writes it, by the tactic `{}`, for the nodes `{}`", bad.layer, bad.tactic,
                              joined(bad.layer_nodes, "`, `")));
  }

  if (const auto value = values.find(bad.tensor); value != values.end()) {
    Tracer tracer(examination, values, half, diagnostic);
    tracer.trace_lost_values(
        value->second,
        /*minds_zeros=*/kind == "nan" || (kind == "overflow" && bad.total.largest <= highest(bad.stored_as).real()));
    if (kind == "overflow" || kind == "inexact-integer") tracer.trace_growth(value->second);
    if (!is_own) tracer.trace_inherited(value->second);
    if (diagnostic.origins.empty()) {
      for (const Value operand : named_operands(value->second, values)) tracer.add_origin(operand);
    }
  }
  if (bad.is_bad && examination.outputs_are_right())
    notes.emplace_back("for these inputs, the outputs still come out right");
  diagnostic.help.emplace_back(
      !bad.is_bad ? "check this node's inputs: the fault is in the model or in the data, not in the precision"
      : half      ? "--fix searches for the nodes to keep in fp32"
                  : "--bisect finds a wrong rewrite, and --reduce cuts the model down for a report");
  examination.first_bad = {bad.tensor, kind, is_own, std::move(diagnostic)};
}

}  // namespace cutaway::debug
