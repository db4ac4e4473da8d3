#include "onnx/trace.h"

#include <algorithm>

#include "base/codes.h"
#include "onnx/size_trail.h"
#include "ops/builder.h"

namespace cutaway::importer {
namespace {

bool is_literal(const Entry& entry) {
  return entry.producer ? entry.producer->op_type == "Constant" : entry.source == Entry::Source::initializer;
}

std::string described(const OnnxNode& node) {
  std::string place = node.location.substr(0, node.location.find('\n'));
  // The folders of a source file would bury the note.
  if (const size_t slash = place.rfind('/'); place.starts_with("File \"") && slash != std::string::npos) {
    place = place.substr(slash + 1);
    std::erase(place, '"');
  }
  if (!place.empty()) place = ", from " + place;
  return formatted("`{}` ({}{})", node.display_name(), node.op_type, place);
}

std::string described(const Entry& entry) {
  if (entry.producer) return described(*entry.producer);
  if (entry.source != Entry::Source::initializer) return formatted("the input `{}`", entry.name);
  const bool is_weight = entry.datum.value && is_float(entry.datum.value.dtype());
  return formatted("the {} `{}`", is_weight ? "weight" : "initializer", entry.name);
}

// The word after `lead` in a label: "24" after "has " in "has 24 channels".
std::string word_after(std::string_view lead, const std::string& message) {
  const size_t start = message.find(lead);
  if (start == std::string::npos) return {};
  return message.substr(start + lead.size(), message.find(' ', start + lead.size()) - start - lead.size());
}

// The axis whose size a label states.
std::optional<int> axis_in(const std::string& message, const Shape& shape) {
  const std::string size = word_after(" ", message);
  const bool counts_channels = message.find("channels") != std::string::npos;
  std::optional<int> found;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (to_string(shape[axis]) != size) continue;
    if (word_after("on axis ", message) == std::to_string(axis) || (counts_channels && axis == 1)) return axis;
    found = axis;
  }
  return found;
}

class Tracer {
 public:
  Tracer(Diagnostic& fault, const std::vector<const Entry*>& operands) : fault_(fault), operands_(operands) {}

  void trace(const Label& label) {
    const Entry& operand = *operands_[label.operand];
    const std::string& message = label.message;
    add_origin(operand);
    if (fault_.code.name == codes::type_mismatch.name) {
      follow_property(operand, "element type", [](Value a, Value b) { return a.dtype() == b.dtype(); });
    } else if (message.starts_with("has rank")) {
      follow_property(operand, "rank", [](Value a, Value b) { return a.rank() == b.rank(); });
    } else if (message.starts_with("holds") || message.starts_with("asks")) {
      name_ingredients(operand);
    } else if (const std::optional<int> axis =
                   operand.datum.value ? axis_in(message, operand.datum.value.shape()) : std::nullopt) {
      tell(size_trail(operand, *axis));
    } else {
      follow_property(operand, "shape", [](Value a, Value b) { return a.shape() == b.shape(); });
    }
  }

  // A Reshape's operands disagree only in their counts, so the axis at fault has to be found.
  bool trace_reshape() {
    const Value x = operands_[0]->datum.value;
    const Tensor* asked = operands_[1]->datum.value ? constant_of(operands_[1]->datum.value) : nullptr;
    if (!x || !asked || x.rank() == 0 || asked->count() == 0) return false;
    const Ints sizes = asked->to_ints();
    const bool only_batch_differs = sizes[0] > 0 && x.dim(0) != sizes[0] && std::ranges::min(sizes) > 0 &&
                                    x.type().count() * sizes[0] == x.dim(0) * product(to_shape(sizes));
    const int axis = only_batch_differs ? 0 : x.rank() - 1;
    add_origin(*operands_[0]);
    tell(size_trail(*operands_[0], axis));
    if (only_batch_differs) tell(element_trail(*operands_[1], sizes[0]));
    if (!only_batch_differs) name_ingredients(*operands_[1]);
    return true;
  }

  // An Expand's target is a list, so the two sizes that clash have to be found.
  bool trace_expand() {
    const Value x = operands_[0]->datum.value;
    const Tensor* asked = operands_[1]->datum.value ? constant_of(operands_[1]->datum.value) : nullptr;
    for (int back = 1; x && asked && back <= std::min<int64_t>(x.rank(), asked->count()); ++back) {
      const int64_t size = asked->get(asked->count() - back).integer();
      if (size <= 1 || x.dim(-back) == 1 || !provably_differ(x.dim(-back), size)) continue;
      add_origin(*operands_[0]);
      tell(size_trail(*operands_[0], x.rank() - back));
      tell(element_trail(*operands_[1], size));
      return true;
    }
    return false;
  }

  // One size is an input's batch, and the one that it meets is written in the model.
  void note_baked_batch() {
    const auto is_batch = [](const SizeTrail& trail) {
      return trail.end->source == Entry::Source::input && trail.axis == 0 && !trail.computed_by &&
             trail.end->datum.value && trail.end->datum.value.rank() > 1;
    };
    const auto is_baked = [](const SizeTrail& trail) {
      return is_literal(*trail.end) && trail.axis.value_or(0) == 0 && !trail.computed_by;
    };
    const auto baked = std::ranges::find_if(trails_, is_baked);
    if (baked == trails_.end() || std::ranges::none_of(trails_, is_batch)) return;
    std::erase(fault_.notes, formatted("this {} comes from {}", baked->size, described(*baked->end)));
    add_note(formatted("the batch size {} is baked into {}", baked->size, described(*baked->end)));
  }

 private:
  void add_origin(const std::string& name) {
    if (std::ranges::count(fault_.origins, name) == 0) fault_.origins.push_back(name);
  }
  void add_origin(const Entry& entry) { add_origin(entry.producer ? entry.producer->display_name() : entry.name); }

  void add_note(std::string note) {
    if (std::ranges::count(fault_.notes, note) == 0) fault_.notes.push_back(std::move(note));
  }

  void tell(const SizeTrail& trail) {
    for (const OnnxNode* node : {trail.computed_by, trail.last_step}) {
      if (node) add_origin(node->display_name());
    }
    add_origin(*trail.end);
    trails_.push_back(trail);
    const std::string end = trail.axis && (!trail.end->producer || is_literal(*trail.end))
                                ? formatted("axis {} of {}", *trail.axis, described(*trail.end))
                                : described(*trail.end);
    if (!trail.computed_by) {
      const bool has_step = trail.last_step && is_literal(*trail.end);
      add_note(formatted("this {} comes from {}{}", trail.size, end,
                         has_step ? ", through " + described(*trail.last_step) : ""));
    } else if (trail.axis && trail.computed_by != trail.end->producer) {
      add_note(formatted("this {} is computed by {}, and goes back to the {} on {}", trail.size,
                         described(*trail.computed_by), trail.end->datum.value.dim(*trail.axis),
                         formatted("axis {} of {}", *trail.axis, described(*trail.end))));
    } else {
      add_note(formatted("this {} is computed by {}", trail.size, described(*trail.computed_by)));
    }
  }

  void follow_property(const Entry& operand, std::string_view property, bool (*is_same)(Value, Value)) {
    const Entry* root = &operand;
    // A Reshape chooses its rank, even where that is the rank it was given.
    const auto sets_layout = [&](const Entry& entry) {
      return property != "element type" && entry.producer && entry.producer->op_type == "Reshape";
    };
    const auto had_it = [&](const Entry* earlier) {
      return !sets_layout(*root) && root->datum.value && earlier->datum.value &&
             is_same(earlier->datum.value, root->datum.value);
    };
    for (auto earlier = std::ranges::find_if(root->upstream, had_it); earlier != root->upstream.end();
         earlier = std::ranges::find_if(root->upstream, had_it)) {
      root = *earlier;
    }
    add_origin(*root);
    if (root != &operand || root->producer)
      add_note(formatted("`{}` has its {} from {}", operand.name, property, described(*root)));
  }

  void name_ingredients(const Entry& operand) {
    constexpr size_t kMostNamed = 4;
    add_origin(operand);
    if (!operand.producer) return;
    std::vector<std::string> names;
    for (const Entry* earlier : std::span(operand.upstream).first(std::min(operand.upstream.size(), kMostNamed))) {
      add_origin(*earlier);
      names.push_back(described(*earlier));
    }
    add_note(names.empty() ? formatted("the values of `{}` are written in {}", operand.name, described(operand))
                           : formatted("the values of `{}` are computed by {} from {}", operand.name,
                                       described(operand), joined(names, " and ")));
  }

  Diagnostic& fault_;
  const std::vector<const Entry*>& operands_;
  std::vector<SizeTrail> trails_;
};

// The commonest cause of a wrong number of channels is an image that has them last.
void suggest_transpose(Diagnostic& fault, const std::vector<const Entry*>& operands) {
  if (operands.size() < 2 || !operands[0] || !operands[1]) return;
  const Value x = operands[0]->datum.value;
  const Value weights = operands[1]->datum.value;
  if (!x || !weights || x.rank() != 4 || weights.rank() != 4 || fault.message.find("channels") == std::string::npos)
    return;
  if (x.dim(3) != weights.dim(1) || x.dim(1) == weights.dim(1)) return;
  fault.help.insert(fault.help.begin(),
                    "the input seems to have its channels last: transpose it with perm = [0,3,1,2]");
}

}  // namespace

void trace_upstream(Diagnostic& fault, const std::vector<Label>& blamed, const std::vector<const Entry*>& operands) {
  Tracer tracer(fault, operands);
  const std::string& op_type = fault.node->op_type;
  const bool has_target =
      fault.code.name == codes::shape_mismatch.name && operands.size() == 2 && operands[0] && operands[1];
  const bool is_traced =
      has_target && (op_type == "Reshape" ? tracer.trace_reshape() : op_type == "Expand" && tracer.trace_expand());
  if (!is_traced) {
    for (const Label& label : blamed) {
      if (operands[label.operand]) tracer.trace(label);
    }
  }
  tracer.note_baked_batch();
  if (op_type == "Conv") suggest_transpose(fault, operands);
}

}  // namespace cutaway::importer
