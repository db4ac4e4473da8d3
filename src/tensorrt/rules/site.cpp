#include "tensorrt/rules/site.h"

#include <algorithm>

#include "onnx/explain.h"
#include "onnx/source.h"

namespace cutaway::tensorrt {

Network::Network(const Model& model, const Imported& imported) : model_(model.source().syntax), imported_(imported) {
  for (const OnnxValue& input : model_.graph.inputs) inputs_.insert(input.name);
  for (const OnnxValue& output : model_.graph.outputs) outputs_.insert(output.name);
}

const Network::Links& Network::links() const {
  if (links_) return *links_;
  Links& links = links_.emplace();
  for (const OnnxGraph* graph : graphs_within(model_.graph)) {
    for (const StoredTensor& initializer : graph->initializers) links.stored.insert(initializer.name);
    for (const OnnxNode& node : graph->nodes) {
      for (const std::string& name : node.inputs) links.readers[name].push_back(&node);
      for (const std::string& name : node.captures) links.readers[name].push_back(&node);
      for (const std::string& name : node.outputs) {
        if (!name.empty()) links.producers[name] = &node;
        if (node.op_type == "Constant") links.stored.insert(name);
      }
    }
  }
  return links;
}

const Type* Network::type(const std::string& tensor) const {
  const auto found = imported_.types.find(tensor);
  return found == imported_.types.end() ? nullptr : &found->second;
}

const Tensor* Network::elements(const std::string& tensor) const {
  const auto found = imported_.constants.find(tensor);
  return found == imported_.constants.end() || !found->second ? nullptr : &*found->second;
}

const OnnxNode* Network::producer(const std::string& tensor) const {
  const auto found = links().producers.find(tensor);
  return found == links().producers.end() ? nullptr : found->second;
}

const std::vector<const OnnxNode*>& Network::readers(const std::string& tensor) const {
  static const std::vector<const OnnxNode*> kNone;
  const auto found = links().readers.find(tensor);
  return found == links().readers.end() ? kNone : found->second;
}

bool Site::is(std::string_view op_types) const {
  while (!op_types.empty()) {
    const std::string_view word = op_types.substr(0, op_types.find(' '));
    if (word.ends_with('*') ? node.op_type.starts_with(word.substr(0, word.size() - 1)) : node.op_type == word)
      return true;
    op_types.remove_prefix(std::min(word.size() + 1, op_types.size()));
  }
  return false;
}

int64_t Site::opset() const {
  const auto found = network.model().opsets.find("");
  return found == network.model().opsets.end() ? 0 : found->second;
}

const std::string& Site::input(int position) const {
  static const std::string kLeftOut;
  return position < count() ? node.inputs[position] : kLeftOut;
}

bool Site::has_rank_outside(int position, int least, int most) const {
  return type(position) && (type(position)->rank() < least || type(position)->rank() > most);
}

std::vector<double> Site::values(int position) const {
  constexpr int64_t kMostElements = 1 << 16;  // Weights stay on disk.
  const Tensor* tensor = network.elements(input(position));
  return tensor && tensor->count() <= kMostElements ? tensor->to_reals() : std::vector<double>();
}

int64_t Site::integer(std::string_view name, int64_t fallback) const {
  const Ints all = integers(name);
  return all.empty() ? fallback : all.front();
}

Ints Site::integers(std::string_view name) const {
  const OnnxAttribute* attribute = node.attribute(name);
  return attribute ? attribute->integers : Ints();
}

std::string Site::text(std::string_view name, std::string_view fallback) const {
  const OnnxAttribute* attribute = node.attribute(name);
  return attribute && !attribute->texts.empty() ? attribute->texts.front() : std::string(fallback);
}

Ints Site::axes(std::string_view name, int position) const {
  Ints axes = integers(name);
  for (const double value : values(position)) axes.push_back(Scalar(value).integer());
  const Type* counted = is("Unsqueeze") ? result() : type(0);
  for (int64_t& axis : axes) axis += axis < 0 && counted ? counted->rank() : 0;
  return axes;
}

int64_t Site::axis(int64_t fallback) const {
  const int64_t axis = integer("axis", fallback);
  return axis < 0 && type(0) ? axis + type(0)->rank() : axis;
}

Ints Site::kernel() const {
  const Type* filters = is("Conv ConvTranspose") ? type(1) : nullptr;
  if (!filters || filters->rank() < 2 || !is_static(filters->shape)) return integers("kernel_shape");
  return to_ints({filters->shape.begin() + 2, filters->shape.end()});
}

Ints Site::pads() const {
  const std::string mode = text("auto_pad");
  const Ints taps = kernel();
  if (!mode.starts_with("SAME") || !type(0) || is_dynamic(0) || !result() || !is_static(result()->shape) ||
      type(0)->rank() != std::ssize(taps) + 2) {
    return integers("pads");
  }
  const auto at = [](const Ints& all, size_t axis) { return axis < all.size() ? all[axis] : 1; };
  const Type& wide = is("ConvTranspose") ? *result() : *type(0);
  const Type& narrow = is("ConvTranspose") ? *type(0) : *result();
  Ints pads(2 * taps.size());
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    const int64_t reach = (taps[axis] - 1) * at(integers("dilations"), axis) + 1;
    const Size total =
        max((narrow.shape[axis + 2] - 1) * at(integers("strides"), axis) + reach - wide.shape[axis + 2], 0);
    pads[axis] = (total.value() + (mode == "SAME_LOWER" ? 1 : 0)) / 2;
    pads[axis + taps.size()] = total.value() - pads[axis];
  }
  return pads;
}

Ints Site::resized_axes() const {
  Ints axes;
  if (!type(0) || !result() || type(0)->rank() != result()->rank()) return axes;
  for (int axis = 0; axis < result()->rank(); ++axis) {
    // A size that is read from a tensor has a name of its own, though it may be the same size.
    const bool is_open = !result()->dim(axis).is_constant() && axis < 2;
    if (type(0)->dim(axis) != result()->dim(axis) && !is_open) axes.push_back(axis);
  }
  return axes;
}

std::vector<Label> Site::labels() const {
  std::vector<Label> all;
  for (int position = 0; position < count(); ++position) {
    if (has(position)) all.push_back({position, input(position), type(position) ? to_string(*type(position)) : ""});
  }
  return all;
}

Diagnostic Site::diagnostic(Severity severity, const Code& code, std::string message) const {
  return {severity, code, std::move(message), importer::source_node(node), labels()};
}

}  // namespace cutaway::tensorrt
