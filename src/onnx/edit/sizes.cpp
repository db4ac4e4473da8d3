// Edits of the inputs' sizes.
#include "base/codes.h"
#include "base/render.h"
#include "onnx/edit/graphs.h"
#include "onnx/edit/transforms.h"

namespace cutaway::edit {
namespace {

std::vector<onnx::ValueInfoProto*> fed_inputs(onnx::GraphProto& graph) {
  Names weights;
  for (const auto& weight : graph.initializer()) weights.insert(weight.name());
  std::vector<onnx::ValueInfoProto*> inputs;
  for (onnx::ValueInfoProto& input : *graph.mutable_input()) {
    if (!weights.contains(input.name())) inputs.push_back(&input);
  }
  return inputs;
}

int axis_holding(const Shape& shape, const std::string& symbol) {
  const auto found =
      std::ranges::find_if(shape, [&](const Size& size) { return std::ranges::count(size.symbols(), symbol) > 0; });
  return found == shape.end() ? -1 : static_cast<int>(found - shape.begin());
}

// The batch for which the first Reshape to a fixed size works, or else 1.
int64_t baked_size(const onnx::GraphProto& graph, const Imported& analysis, const Size& batch) {
  for (const onnx::NodeProto& node : graph.node()) {
    if (!is(node, "Reshape") || node.input_size() != 2) continue;
    const Type* data = type_of(analysis, node.input(0));
    const Tensor* target = value_of(analysis, node.input(1));
    if (!data || !target || target->count() == 0 || data->rank() == 0 || data->dim(0) != batch) continue;
    const Ints sizes = target->to_ints();
    const Size each = product(std::span(data->shape).subspan(1));
    const bool is_whole = std::ranges::all_of(sizes, [](int64_t size) { return size > 0; });
    if (is_whole && each.is_constant() && each.value() > 0) return std::max<int64_t>(1, product(sizes) / each.value());
    if (sizes[0] > 0) return sizes[0];
  }
  return 1;
}

// Frees the batch in the nodes that had its size baked in.
class BatchRepair {
 public:
  BatchRepair(Draft& draft, std::string symbol, int64_t batch, Imported before)
      : draft_(draft), symbol_(std::move(symbol)), batch_(batch), before_(std::move(before)) {}

  // Each round repairs the nodes whose operands are already right, and so learns the types of those after them.
  int run() {
    for (bool changed = true; changed;) {
      now_ = draft_.analyse();
      Names outdated;
      Nodes nodes;
      for (onnx::NodeProto& node : *draft_.graph().mutable_node()) {
        const bool waits =
            std::ranges::any_of(reads_of(node), [&](const auto& name) { return outdated.contains(name); });
        if (waits || repair(node, nodes)) outdated.insert(node.output().begin(), node.output().end());
        nodes.Add(std::move(node));
      }
      draft_.graph().mutable_node()->Swap(&nodes);
      changed = !outdated.empty();
    }
    return static_cast<int>(repaired_.size());
  }

 private:
  bool repair(onnx::NodeProto& node, Nodes& earlier) {
    if (node.output_size() != 1 || repaired_.contains(node.output(0))) return false;
    const bool done =
        (is(node, "Reshape") && repair_reshape(node)) || (is(node, "Concat") && repair_concat(node, earlier));
    if (done) repaired_.insert(node.output(0));
    return done;
  }

  // The axis of `to` that holds the elements which axis `axis` of `from` counts.
  int landing_axis(const Ints& from, int axis, const Ints& to) const {
    const int64_t first = product(std::span(from).first(axis));
    const int64_t last = first * from[axis];
    const auto start = [&](size_t at) { return product(std::span(to).first(at)); };
    for (size_t at = 0; at < to.size(); ++at) {
      if (to[at] == batch_ && start(at) >= first && start(at + 1) <= last) return static_cast<int>(at);
    }
    for (size_t at = 0; at < to.size(); ++at) {
      if (start(at + 1) <= first) continue;
      // [tokens,1,heads,size] to [tokens,width]: a batch of one that vanishes never joins the innermost axis.
      const bool joins_previous = from[axis] == 1 && axis > 0 && at > 0 && at + 1 == to.size();
      return static_cast<int>(at) - (joins_previous ? 1 : 0);
    }
    return static_cast<int>(to.size()) - 1;
  }

  bool repair_reshape(onnx::NodeProto& node) {
    if (node.input_size() != 2) return false;
    const Type* data = type_of(now_, node.input(0));
    const Tensor* target = value_of(now_, node.input(1));
    const Type* from = type_of(before_, node.input(0));
    const Type* to = type_of(before_, node.output(0));
    const int axis = data ? axis_holding(data->shape, symbol_) : -1;
    if (axis < 0 || !target || !from || !to || to->rank() == 0) return false;

    const bool is_known = is_static(from->shape) && is_static(to->shape);
    const int landing = is_known ? landing_axis(to_ints(from->shape), axis, to_ints(to->shape)) : 0;
    const Type* result = type_of(now_, node.output(0));
    if (result && axis_holding(result->shape, symbol_) == landing) return false;
    Ints sizes = is_known ? to_ints(to->shape) : target->to_ints();
    if (!is_known && (axis != 0 || sizes[0] != batch_)) return false;
    sizes[landing] = is_known ? -1 : 0;  // 0 copies the input's size.
    erase_where(*node.mutable_attribute(), [](const auto& attribute) { return attribute.name() == "allowzero"; });
    const Tensor shape = Tensor::from_ints(DType::i64, {std::ssize(sizes)}, sizes);
    node.set_input(1, draft_.add_weight(display_name(node) + "_shape", shape));
    return true;
  }

  // A constant, such as a class token, that is joined to each item of the batch.
  bool repair_concat(onnx::NodeProto& node, Nodes& earlier) {
    const auto batched = std::ranges::find_if(node.input(), [&](const std::string& name) {
      const Type* type = type_of(now_, name);
      return type && type->rank() > 1 && type->dim(0).as_symbol() == symbol_;
    });
    if (batched == node.input().end() || batch_ != 1 || draft_.opset() < 8) return false;
    const int rank = type_of(now_, *batched)->rank();
    if (integer_of(node, "axis", 0) % rank == 0) return false;
    const auto emit = [&](const std::string& op, const std::vector<std::string>& inputs) -> onnx::NodeProto& {
      const std::string name = draft_.fresh_name(formatted("{}_{}", display_name(node), op));
      return add_node(earlier, op, inputs, name + "_output", name);
    };
    const auto vector = [&](int64_t length, int64_t value) {
      return draft_.add_weight(display_name(node) + "_sizes", Tensor::filled(DType::i64, {length}, value));
    };
    std::string sizes;
    for (std::string& name : *node.mutable_input()) {
      const Type* type = type_of(now_, name);
      if (!type || type->rank() != rank || type->dim(0) != 1) continue;
      if (sizes.empty()) {
        const std::string batch = emit("Gather", {emit("Shape", {*batched}).output(0), vector(1, 0)}).output(0);
        onnx::NodeProto& joined = emit("Concat", {batch, vector(rank - 1, 1)});
        set_integer(joined, "axis", 0);
        sizes = joined.output(0);
      }
      name = emit("Expand", {name, sizes}).output(0);
    }
    return !sizes.empty();
  }

  Draft& draft_;
  std::string symbol_;
  int64_t batch_;
  Imported before_;
  Imported now_;
  Names repaired_;
};

}  // namespace

void fix_sizes(Draft& draft, const std::vector<std::pair<std::string, Ints>>& shapes) {
  const Imported analysis = import_model(draft.model(), {.shapes = shapes, .keep_types = true});
  for (Diagnostic fault : analysis.diagnostics) {
    if (fault.code.name == codes::input_shape.name)
      fault.help.emplace_back("to change a fixed batch, add --dynamic-batch");
    if (fault.code.name == codes::input_shape.name || fault.code.name == codes::input_name.name) throw Error({fault});
  }
  for (onnx::ValueInfoProto* input : fed_inputs(draft.graph())) {
    const Type* type = type_of(analysis, input->name());
    const std::string before = input->SerializeAsString();
    if (type) declare(*input, *type);
    if (input->SerializeAsString() != before)
      draft.changes.push_back(formatted("`{}` is now {}", input->name(), *type));
  }
  redeclare(draft, names_defined_in(draft.graph()));
}

void make_batch_dynamic(Draft& draft, const std::string& symbol) {
  onnx::GraphProto& graph = draft.graph();
  sort_graph(graph);
  Imported before = draft.analyse();
  std::optional<Size> batch;
  for (onnx::ValueInfoProto* input : fed_inputs(graph)) {
    const Type* type = type_of(before, input->name());
    if (!type || type->rank() == 0 || (batch && type->dim(0) != *batch)) continue;
    batch = type->dim(0);
    if (batch->as_symbol() == symbol) continue;
    input->mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(0)->set_dim_param(symbol);
    draft.changes.push_back(formatted("axis 0 of `{}` is now `{}`", input->name(), symbol));
  }
  if (!batch)
    throw Error(codes::input_shape, "no input has an axis to make dynamic").help("declare the inputs' shapes");

  // An input that was already dynamic may still have a size baked in after it, which then is the size to look for.
  const int64_t size = batch->is_constant() ? batch->value() : baked_size(graph, before, *batch);
  if (!batch->is_constant()) {
    for (auto& [name, type] : before.types) type.shape = substituted(type.shape, {{*batch->as_symbol(), size}});
  }
  const int repaired = BatchRepair(draft, symbol, size, std::move(before)).run();
  if (repaired > 0) {
    remove_unused(graph);
    draft.changes.push_back(formatted("repaired {} with a baked-in batch", counted(repaired, "node")));
  }
  redeclare(draft, names_defined_in(graph));
}

}  // namespace cutaway::edit
