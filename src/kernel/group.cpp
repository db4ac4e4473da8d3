#include "kernel/group.h"

#include <algorithm>

namespace cutaway {
namespace {

using Kind = Instruction::Kind;

constexpr size_t kLongestTitle = 6;  // In operations.

}  // namespace

bool View::is_dense() const {
  const Ints dense = dense_strides(sizes);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] != 1 && strides[axis] != dense[axis]) return false;
  }
  return offset == 0 && period == 0;
}

std::string signature(const Group& group) {
  std::string text;
  for (const Value input : group.inputs) {
    text += formatted("{} {}[{}]\n", input.as<Constant>() ? "constant" : "in", input.dtype(), input.type().count());
  }
  for (const Value output : group.outputs) text += formatted("out {}[{}]\n", output.dtype(), output.type().count());
  if (group.anchor) text += formatted("{} -> {}\n", *group.anchor, group.anchor_type);
  for (size_t position = 0; position < group.operands.size(); ++position) {
    const View& view = group.operands[position];
    text += formatted("  {} from in{} + {} by {}{}\n", group.operand_types[position], view.buffer, view.offset,
                      view.strides, view.period == 0 ? "" : formatted(" modulo {}", view.period));
  }
  return group.kernel.body.empty() ? text : text + to_string(group.kernel);
}

std::string title(const Group& group) {
  std::vector<std::string> words;
  if (group.anchor) words.emplace_back(group.anchor->name());
  bool converts = false;
  const std::vector<Instruction>& body = group.kernel.body;
  for (const Instruction& in : body) {
    converts = converts || in.kind == Kind::cast;
    std::string word;
    if (in.kind == Kind::map) word = to_string(in.fn);
    if (word == "select" && body[in.arguments[0]].kind == Kind::inside) {
      word = body[in.arguments[2]].kind == Kind::literal ? "pad" : "concat";
    }
    if (in.kind == Kind::reduce) word = formatted("reduce_{}", in.reduction);
    if (in.kind == Kind::position) word = "gather";
    if (!word.empty() && std::ranges::count(words, word) == 0) words.push_back(std::move(word));
  }
  if (words.empty()) return converts ? "cast" : "copy";
  if (words.size() > kLongestTitle) {
    words.erase(words.begin() + kLongestTitle - 1, words.end() - 1);
    words[kLongestTitle - 2] = "...";
  }
  return joined(words, "+");
}

}  // namespace cutaway
