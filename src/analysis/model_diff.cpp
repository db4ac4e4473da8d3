#include "analysis/model_diff.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

#include "onnx/edit/text.h"
#include "onnx/schema.h"

namespace cutaway {
namespace {

using Details = std::vector<std::string>;

// One of the two graphs. A Constant node counts as a weight.
struct Side {
  Side(const OnnxGraph& graph, const ModelSource& source) : graph(graph), source(source) {
    for (const StoredTensor& weight : graph.initializers) weights[weight.name] = &weight;
    for (const OnnxNode& node : graph.nodes) {
      const OnnxAttribute* value =
          node.op_type == "Constant" && node.outputs.size() == 1 ? node.attribute("value") : nullptr;
      if (value && value->tensor) {
        weights[node.outputs[0]] = value->tensor.get();
        continue;
      }
      nodes.push_back(&node);
      for (const std::string& input : node.inputs) readers[input].push_back(&node);
      for (const std::string& output : node.outputs) makers[output] = &node;
    }
  }

  const StoredTensor* weight(const std::string& name) const {
    const auto found = weights.find(name);
    return found == weights.end() ? nullptr : found->second;
  }

  // As it is written, or else the standard's default.
  const OnnxAttribute* attribute(const OnnxNode& node, const std::string& name) const {
    if (const OnnxAttribute* written = node.attribute(name)) return written;
    const auto opset = source.syntax.opsets.find(node.domain);
    const Schema* schema =
        opset == source.syntax.opsets.end() ? nullptr : find_schema(node.domain, node.op_type, opset->second);
    const AttributeRule* rule = schema ? schema->attribute(name) : nullptr;
    return rule && rule->has_default ? &rule->fallback : nullptr;
  }

  const OnnxGraph& graph;
  const ModelSource& source;
  std::vector<const OnnxNode*> nodes;
  std::unordered_map<std::string, const StoredTensor*> weights;
  std::unordered_map<std::string, std::vector<const OnnxNode*>> readers;
  std::unordered_map<std::string, const OnnxNode*> makers;
};

void note_change(Details& details, const std::string& what, const std::string& before, const std::string& after) {
  if (before != after) details.push_back(formatted("{}: {} -> {}", what, before, after));
}

ModelDifference paired(std::string subject, std::string a, std::string b, Details details) {
  const Change change = details.empty() ? Change::same : Change::changed;
  return {change, std::move(subject), std::move(a), std::move(b), std::move(details)};
}

class Differ {
 public:
  Differ(Side a, Side b, double tolerance) : a_(std::move(a)), b_(std::move(b)), tolerance_(tolerance) {}

  std::vector<ModelDifference> run() {
    compare_ports("input", a_.graph.inputs, b_.graph.inputs);
    pair_by_name();
    for (const OnnxNode* node : a_.nodes) pair_by_inputs(*node);
    pair_by_outputs();
    for (const OnnxNode* node : a_.nodes) {
      const auto partner = partners_.find(node);
      rows_.push_back(partner == partners_.end()
                          ? ModelDifference{Change::removed, "node", node->display_name(), "", {node->op_type}}
                          : compare(*node, *partner->second));
    }
    for (const OnnxNode* node : b_.nodes) {
      if (!taken_.contains(node)) rows_.push_back({Change::added, "node", "", node->display_name(), {node->op_type}});
    }
    compare_ports("output", a_.graph.outputs, b_.graph.outputs);
    return std::move(rows_);
  }

 private:
  const std::string& in_b(const std::string& tensor) const {
    const auto found = tensors_.find(tensor);
    if (found != tensors_.end()) return found->second;
    return outer_ ? outer_->in_b(tensor) : tensor;
  }

  bool pair(const OnnxNode& a, const OnnxNode& b) {
    if (partners_.contains(&a) || !taken_.insert(&b).second) return false;
    partners_[&a] = &b;
    for (size_t i = 0; i < std::min(a.outputs.size(), b.outputs.size()); ++i) tensors_[a.outputs[i]] = b.outputs[i];
    return true;
  }

  void pair_by_name() {
    std::unordered_map<std::string, const OnnxNode*> named;
    for (const OnnxNode* node : b_.nodes) named.emplace(node->display_name(), node);
    for (const OnnxNode* node : a_.nodes) {
      if (const auto found = named.find(node->display_name()); found != named.end()) pair(*node, *found->second);
    }
  }

  // The same operator on the same tensor. Among several, one that differs in nothing else is preferred.
  void pair_by_inputs(const OnnxNode& node) {
    if (partners_.contains(&node)) return;
    std::vector<const OnnxNode*> candidates;
    for (const std::string& input : node.inputs) {
      const auto readers = input.empty() ? b_.readers.end() : b_.readers.find(in_b(input));
      if (readers == b_.readers.end()) continue;
      std::ranges::copy_if(readers->second, std::back_inserter(candidates), [&](const OnnxNode* other) {
        return other->op_type == node.op_type && !taken_.contains(other);
      });
      if (!candidates.empty()) break;
    }
    const auto is_equal = [&](const OnnxNode* other) { return compare(node, *other).change == Change::same; };
    const auto equal = candidates.size() > 1 ? std::ranges::find_if(candidates, is_equal) : candidates.end();
    if (!candidates.empty()) pair(node, equal == candidates.end() ? *candidates[0] : **equal);
  }

  // What follows an insertion is found from the other end.
  void pair_by_outputs() {
    const auto pair_makers = [&](const std::string& in_a, const std::string& name_in_b) {
      const auto a = a_.makers.find(in_a);
      const auto b = b_.makers.find(name_in_b);
      if (a != a_.makers.end() && b != b_.makers.end() && a->second->op_type == b->second->op_type)
        pair(*a->second, *b->second);
    };
    for (size_t i = 0; i < std::min(a_.graph.outputs.size(), b_.graph.outputs.size()); ++i) {
      pair_makers(a_.graph.outputs[i].name, b_.graph.outputs[i].name);
    }
    for (auto node = a_.nodes.rbegin(); node != a_.nodes.rend(); ++node) {
      const auto partner = partners_.find(*node);
      if (partner == partners_.end()) continue;
      const OnnxNode& other = *partner->second;
      for (size_t i = 0; i < std::min((*node)->inputs.size(), other.inputs.size()); ++i)
        pair_makers((*node)->inputs[i], other.inputs[i]);
    }
  }

  void compare_tensors(Details& details, const std::string& what, const StoredTensor& a, const StoredTensor& b) const {
    note_change(details, what, edit::type_text(a), edit::type_text(b));
    if (a.shape != b.shape || !dtype_from_onnx(a.element_type) || !dtype_from_onnx(b.element_type)) return;
    const Tensor before = a_.source.tensor(a);
    const Tensor after = b_.source.tensor(b);
    if (before.dtype() == after.dtype() && std::equal(before.data(), before.data() + before.bytes(), after.data()))
      return;
    const double distance = relative_error(after.aligned(), before.aligned());
    const bool are_integers = !is_float(before.dtype()) && before.dtype() == after.dtype();
    if (distance <= tolerance_ && !(are_integers && tolerance_ == 0)) return;
    const Details values = edit::element_texts(a, a_.source);
    details.push_back(values.empty() ? formatted("{}: values differ by {:.2g}", what, distance)
                                     : formatted("{}: {} -> {}", what, joined(values, ", "),
                                                 joined(edit::element_texts(b, b_.source), ", ")));
  }

  void compare_attribute(Details& details, const std::string& name, const OnnxAttribute* a,
                         const OnnxAttribute* b) const {
    if (a && b && a->tensor && b->tensor) return compare_tensors(details, name, *a->tensor, *b->tensor);
    if (!a || !b || !a->graph || !b->graph) {
      return note_change(details, name, a ? edit::attribute_text(*a, a_.source) : "none",
                         b ? edit::attribute_text(*b, b_.source) : "none");
    }
    Differ inner({*a->graph, a_.source}, {*b->graph, b_.source}, tolerance_);
    inner.outer_ = this;
    for (const ModelDifference& row : inner.run()) {
      if (row.change != Change::same)
        details.push_back(formatted("in {}, `{}` is {} ({})", name, row.name(), row.change, joined(row.details, "; ")));
    }
  }

  ModelDifference compare(const OnnxNode& a, const OnnxNode& b) const {
    Details details;
    note_change(details, "operator", a.op_type, b.op_type);
    note_change(details, "domain", a.domain, b.domain);
    std::set<std::string> names;
    for (const OnnxNode* node : {&a, &b}) {
      for (const OnnxAttribute& attribute : node->attributes) names.insert(attribute.name);
    }
    for (const std::string& name : names)
      compare_attribute(details, name, a_.attribute(a, name), b_.attribute(b, name));
    for (size_t i = 0; i < std::max(a.inputs.size(), b.inputs.size()); ++i) {
      const std::string before = i < a.inputs.size() ? a.inputs[i] : "";
      const std::string after = i < b.inputs.size() ? b.inputs[i] : "";
      if (a_.weight(before) && b_.weight(after)) {
        compare_tensors(details, formatted("`{}`", before), *a_.weight(before), *b_.weight(after));
      } else if (in_b(before) != after || a_.weight(before) || b_.weight(after)) {
        details.push_back(formatted("input {}: {} -> {}", i, described(a_, before), described(b_, after)));
      }
    }
    return paired("node", a.display_name(), b.display_name(), std::move(details));
  }

  static std::string described(const Side& side, const std::string& tensor) {
    return tensor.empty() ? "none" : formatted("{}`{}`", side.weight(tensor) ? "the weight " : "", tensor);
  }

  // By name, and those that are left over by position.
  void compare_ports(const std::string& subject, std::vector<OnnxValue> a, std::vector<OnnxValue> b) {
    if (subject == "input") {
      std::erase_if(a, [&](const OnnxValue& port) { return a_.weight(port.name) != nullptr; });
      std::erase_if(b, [&](const OnnxValue& port) { return b_.weight(port.name) != nullptr; });
    }
    std::multimap<std::string, size_t> unpaired;  // A tensor may be an output twice.
    for (size_t i = 0; i < b.size(); ++i) unpaired.emplace(b[i].name, i);
    std::set<std::string> old_names;
    for (const OnnxValue& port : a) old_names.insert(port.name);
    std::vector<bool> is_paired(b.size());
    auto next_new = b.begin();
    for (const OnnxValue& port : a) {
      const auto [namesake, end] = unpaired.equal_range(port.name);
      while (next_new != b.end() && (old_names.contains(next_new->name) || is_paired[next_new - b.begin()])) ++next_new;
      const auto other = namesake == end ? next_new : b.begin() + namesake->second;
      if (other == b.end()) {
        rows_.push_back({Change::removed, subject, port.name, "", {to_string(port.type)}});
        continue;
      }
      Details details;
      note_change(details, "name", port.name, other->name);
      note_change(details, "type", to_string(port.type), to_string(other->type));
      if (subject == "input") tensors_[port.name] = other->name;
      if (in_b(port.name) != other->name) details.emplace_back("another node makes it");
      rows_.push_back(paired(subject, port.name, other->name, std::move(details)));
      is_paired[other - b.begin()] = true;
      unpaired.erase(unpaired.lower_bound(other->name));
    }
    for (size_t i = 0; i < b.size(); ++i) {
      if (!is_paired[i]) rows_.push_back({Change::added, subject, "", b[i].name, {to_string(b[i].type)}});
    }
  }

  Side a_;
  Side b_;
  double tolerance_;
  const Differ* outer_ = nullptr;  // Of the graphs that these two are nested in.
  std::unordered_map<const OnnxNode*, const OnnxNode*> partners_;
  std::set<const OnnxNode*> taken_;
  std::unordered_map<std::string, std::string> tensors_;  // What `b` calls each tensor of `a`.
  std::vector<ModelDifference> rows_;
};

}  // namespace

std::string_view to_string(Change change) {
  constexpr std::string_view kNames[] = {"same", "changed", "removed", "added"};
  return kNames[static_cast<int>(change)];
}

std::vector<ModelDifference> diff_models(const Model& a, const Model& b, double tolerance) {
  const ModelSource& first = a.source();
  const ModelSource& second = b.source();
  std::vector<ModelDifference> rows =
      Differ({first.syntax.graph, first}, {second.syntax.graph, second}, tolerance).run();
  for (const OnnxFunction& function : first.syntax.functions) {
    const auto other = std::ranges::find_if(second.syntax.functions, [&](const OnnxFunction& candidate) {
      return candidate.name == function.name && candidate.domain == function.domain &&
             candidate.overload == function.overload;
    });
    if (other == second.syntax.functions.end()) continue;  // Its callers already differ.
    Details details;
    for (const ModelDifference& row : Differ({function.body, first}, {other->body, second}, tolerance).run()) {
      if (row.change != Change::same)
        details.push_back(formatted("`{}` is {} ({})", row.name(), row.change, joined(row.details, "; ")));
    }
    rows.push_back(paired("function", function.name, function.name, std::move(details)));
  }
  for (const auto& [domain, version] : first.syntax.opsets) {
    const auto other = second.syntax.opsets.find(domain);
    if (other == second.syntax.opsets.end() || other->second == version) continue;
    const std::string name = domain.empty() ? "ai.onnx" : domain;
    rows.insert(rows.begin(), paired("opset", name, name, {formatted("{} -> {}", version, other->second)}));
  }
  return rows;
}

}  // namespace cutaway
