#include "onnx/call.h"

#include <algorithm>
#include <set>

#include "onnx/explain.h"
#include "onnx/schema.h"
#include "onnx/scope.h"

namespace cutaway::importer {
namespace {

using Kind = OnnxAttribute::Kind;

constexpr int64_t kMostDecisiveElements = 1024;
constexpr int64_t kLongestList = 1 << 16;

// The model's inputs whose elements reach `entry`. A path through a list of sizes counts only if `through_sizes`.
std::vector<const Entry*> inputs_behind(const Entry& entry, bool through_sizes) {
  std::vector<const Entry*> inputs;
  std::set<const Entry*> seen{&entry};
  for (std::vector<const Entry*> pending{&entry}; !pending.empty();) {
    const Entry* next = pending.back();
    pending.pop_back();
    const Value value = next->datum.value;
    if (value && (value.as<Constant>() || (value.as<Sizes>() && !through_sizes))) continue;
    if (next->source == Entry::Source::input && value) inputs.push_back(next);
    for (const Entry* earlier : next->upstream) {
      if (seen.insert(earlier).second) pending.push_back(earlier);
    }
  }
  return inputs;
}

bool is_large(const Entry* input) { return provably_less(kMostDecisiveElements, input->datum.value.type().count()); }
bool holds_data(const Entry* input) { return is_large(input) || is_float(input->datum.value.dtype()); }

}  // namespace

Call::Call(Scope& scope, const OnnxNode& node, const Schema* schema, int64_t opset, std::vector<const Entry*> operands)
    : scope_(scope), node_(node), schema_(schema), opset_(opset), entries_(std::move(operands)) {
  for (const Entry* entry : entries_) {
    data_.push_back(entry ? target().local(entry->datum) : Datum::Kind::none);
    if (data_.back().kind == Datum::Kind::unknown) throw Unknown();
  }
}

const std::string& Call::op_type() const { return node_.op_type; }
Target& Call::target() const { return scope_.target(); }

const Datum& Call::datum(int position) const {
  static const Datum kAbsent(Datum::Kind::none);
  return position < count() ? data_[position] : kAbsent;
}

Value Call::operator[](int position) const {
  if (const Value value = get(position)) return value;
  const bool is_named = schema_ && position < std::ssize(schema_->inputs);
  throw Error(codes::invalid_model, "{} needs a tensor as its input {}", node_.op_type,
              is_named ? "`" + schema_->inputs[position].name + "`" : std::to_string(position))
      .help("connect that input");
}

Value Call::ranked(int position, int least, int most) const {
  const Value value = (*this)[position];
  Operands(Values{value}).require_rank(0, least, most);
  return value;
}

Values Call::operands() const {
  Values values;
  for (int position = 0; position < count(); ++position) values.push_back((*this)[position]);
  return values;
}

const Values& Call::sequence(int position) const {
  if (datum(position).kind == Datum::Kind::sequence) return datum(position).items;
  throw Error(codes::type_mismatch, "{} needs a sequence as its input {}", node_.op_type, position)
      .help("make one with SequenceConstruct or SplitToSequence");
}

int64_t Call::length(int position) const {
  if (!is_static((*this)[position].shape())) defer(*entries_[position], /*needs_elements=*/false);
  const int64_t length = (*this)[position].type().count().value();
  if (length <= kLongestList) return length;
  throw Error(codes::too_large, "{} reads `{}` as a list of sizes or positions, but it has {} elements", node_.op_type,
              node_.inputs.at(position), length)
      .label(label(position))
      .help("check the order of the node's inputs");
}

Shape Call::sizes(int position, Sign sign) const {
  if (length(position) > kMostDecisiveElements) return to_shape(ints(position));
  return known().read_sizes((*this)[position], sign);
}

Value Call::single(int position) const {
  const Value value = (*this)[position];
  if (!provably_differ(value.type().count(), 1)) return reshape(value, {});
  const bool is_named = schema_ && position < std::ssize(schema_->inputs);
  throw Error(codes::shape_mismatch, "the input {} of {} must be a single value, but is {}",
              is_named ? "`" + schema_->inputs[position].name + "`" : std::to_string(position), node_.op_type,
              value.type())
      .label(label(position, formatted("has {} elements", value.type().count())))
      .help("pass a scalar");
}

Size Call::size(int position, Sign sign) const { return known().read_sizes(single(position), sign)[0]; }

Tensor Call::fixed(int position) const {
  const Value value = (*this)[position];
  if (value.type().count() == 0 && is_static(value.shape())) return {value.dtype(), to_ints(value.shape())};
  if (std::optional<Tensor> tensor = known().tensor(value)) return *tensor;
  if (known().is_constant(value)) {
    throw Error(codes::too_large, "{} needs the elements of `{}`, which would take too much time or memory to compute",
                node_.op_type, node_.inputs.at(position))
        .label(label(position))
        .help("store them in the model, as an initializer");
  }
  defer(*entries_[position], /*needs_elements=*/true);
}

int64_t Call::integer(int position) const {
  const Ints values = ints(position);
  if (values.size() == 1) return values[0];
  throw Error(codes::shape_mismatch, "expected a single number, but got {}", datum(position)).label(label(position));
}

void Call::defer(const Entry& needed, bool needs_elements) const {
  Session& session = scope_.session();
  std::vector<const Entry*> inputs = needs_elements ? inputs_behind(needed, false) : std::vector<const Entry*>();
  const bool is_data = std::ranges::any_of(inputs, is_large);
  if (inputs.empty() && session.has_all_shapes) {
    // What is open now is a size that the host reads, which may be one that an input gives.
    inputs = inputs_behind(needed, true);
    std::erase_if(inputs, holds_data);
  }
  const std::string what = formatted("the {} of `{}`", needs_elements ? "elements" : "shape", needed.name);
  if (is_data || (inputs.empty() && session.has_all_shapes)) {
    throw Error(codes::unsupported_operator, "{} needs {} before the model runs", node_.op_type, what)
        .note("ranks, axes, steps and the lengths of sequences may depend on shapes and small inputs, but not on data")
        .help("make `{}` a constant, or an input of the model", needed.name);
  }
  std::optional<Deferral>& deferral = session.result.deferral;
  if (!deferral) deferral.emplace().reason = formatted("node `{}` needs {}", node_.display_name(), what);
  for (const Entry* input : inputs) {
    if (std::ranges::count(deferral->decisive_inputs, input->name) == 0)
      deferral->decisive_inputs.push_back(input->name);
  }
  throw Unknown();
}

int Call::result_count() const { return static_cast<int>(node_.outputs.size()); }
bool Call::wants(int result) const { return result < result_count() && !node_.outputs[result].empty(); }

template <class Wanted>
const OnnxAttribute* Call::attribute(std::string_view name, Wanted kind, bool is_required) const {
  const OnnxAttribute* found = node_.attribute(name);
  const AttributeRule* rule = schema_ ? schema_->attribute(name) : nullptr;
  if (!found && rule && rule->has_default) found = &rule->fallback;
  if (found ? found->kind == kind : !is_required) return found;
  throw Error(codes::invalid_attribute, "{} needs the attribute `{}`, as {}", node_.op_type, name, kind);
}

bool Call::has(std::string_view name) const { return node_.attribute(name) != nullptr; }

int64_t Call::integer(std::string_view name, std::optional<int64_t> fallback) const {
  const OnnxAttribute* found = attribute(name, Kind::integer, !fallback);
  return found ? found->integers[0] : *fallback;
}

double Call::real(std::string_view name, std::optional<double> fallback) const {
  const OnnxAttribute* found = attribute(name, Kind::real, !fallback);
  return found ? found->reals[0] : *fallback;
}

std::string Call::text(std::string_view name) const { return attribute(name, Kind::text, true)->texts[0]; }

std::string Call::choice(std::string_view name, std::initializer_list<std::string_view> options) const {
  const OnnxAttribute* found = attribute(name, Kind::text, false);
  if (!found || found->texts[0].empty()) return std::string(*options.begin());
  if (std::ranges::count(options, found->texts[0]) > 0) return found->texts[0];
  throw Error(codes::invalid_attribute, "the attribute `{}` cannot be \"{}\"", name, found->texts[0])
      .help("use one of: {}", joined(options, ", "));
}

DType Call::dtype(std::string_view name, std::optional<DType> fallback) const {
  const int64_t number = integer(name, fallback ? std::optional(0) : std::nullopt);
  if (number == 0 && fallback) return *fallback;
  if (const std::optional<DType> dtype = dtype_from_onnx(number)) return *dtype;
  if (number == 8 || number == 14 || number == 15) throw unsupported("the element type " + element_type_name(number));
  throw Error(codes::invalid_attribute, "the attribute `{}` is {}, which names no element type", name, number)
      .help("use a number of TensorProto.DataType, such as 1 for float32");
}

Ints Call::ints(std::string_view name, const Ints& fallback) const {
  const OnnxAttribute* found = attribute(name, Kind::integers, false);
  return found && !found->integers.empty() ? found->integers : fallback;
}

std::optional<Ints> Call::ints(std::string_view name, int position) const {
  if (has(name)) return ints(name);
  return has(position) ? std::optional(ints(position)) : std::nullopt;
}

std::vector<double> Call::reals(std::string_view name) const {
  const OnnxAttribute* found = attribute(name, Kind::reals, false);
  return found ? found->reals : std::vector<double>();
}

std::vector<std::string> Call::texts(std::string_view name) const {
  const OnnxAttribute* found = attribute(name, Kind::texts, false);
  return found ? found->texts : std::vector<std::string>();
}

Tensor Call::tensor(std::string_view name) const {
  const StoredTensor& stored = *attribute(name, Kind::tensor, true)->tensor;
  return scope_.session().tensor(stored);
}

const OnnxGraph& Call::subgraph(std::string_view name, size_t inputs, size_t outputs) const {
  const OnnxGraph& graph = *attribute(name, Kind::graph, true)->graph;
  if (graph.inputs.size() == inputs && graph.outputs.size() == outputs) return graph;
  throw Error(codes::invalid_model, "the graph `{}` has {} inputs and {} outputs, but this node needs {} and {}", name,
              graph.inputs.size(), graph.outputs.size(), inputs, outputs)
      .help("make the inputs and outputs of the graph match those of the node");
}

int Call::axis(int64_t axis, std::optional<int> rank) const {
  const int limit = rank ? *rank : (*this)[0].rank();
  if (axis >= -limit && axis < limit) return static_cast<int>(axis < 0 ? axis + limit : axis);
  Error error(codes::invalid_attribute, "axis {} is out of range for rank {}", axis, limit);
  if (get(0)) error.primary().labels.push_back(label(0, formatted("has rank {}", get(0).rank())));
  if (limit == 0) throw std::move(error).help("give the operand an axis, with Unsqueeze");
  throw std::move(error).help("use an axis from {} to {}, or give the operand the rank that was meant", -limit,
                              limit - 1);
}

Ints Call::axes(Ints axes, std::optional<int> rank) const {
  for (auto each = axes.begin(); each != axes.end(); ++each) {
    *each = axis(*each, rank);
    if (std::find(axes.begin(), each, *each) == each) continue;
    throw Error(codes::invalid_attribute, "axis {} is listed twice", *each).help("list each axis once");
  }
  return axes;
}

Label Call::label(int position, std::string message) const {
  // In a function the names are not the model's, but the value can be followed back to the caller's operand.
  if (position >= count()) return {};
  return {position, get(position) ? get(position).name() : node_.inputs.at(position), to_string(datum(position)),
          std::move(message)};
}

void Call::warn(Error warning) const {
  warning.primary().severity = Severity::warning;
  warning.primary().node = source_node(node_);
  scope_.session().report(warning.primary());
}

Error Call::unsupported(std::string_view what) const {
  return Error(codes::unsupported_operator, "Cutaway cannot run {} with {}", node_.op_type, what)
      .help("express the node with other operators, or load a plug-in that provides it");
}

Data Call::expand() const {
  if (!schema_ || !schema_->has_body) {
    throw Error(codes::unsupported_operator, "Cutaway cannot run the operator {}", node_.op_type)
        .help("express the node with other operators, or load a plug-in that provides it");
  }
  std::vector<std::optional<Type>> types;
  for (const Datum& each : data_) types.push_back(each.value ? std::optional(each.value.type()) : std::nullopt);
  const std::optional<OnnxFunction> body = standard_body(*schema_, opset_, node_, types);
  if (!body) {
    throw Error(codes::invalid_attribute, "the standard does not define {} for these attributes and operands",
                node_.op_type);
  }
  return scope_.call(*body, node_, entries_, /*is_standard=*/true);
}

}  // namespace cutaway::importer
