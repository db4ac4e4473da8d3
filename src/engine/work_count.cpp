#include "engine/work_count.h"

#include <algorithm>
#include <map>
#include <set>

#include "ops/builder.h"

namespace cutaway {
namespace {

double count_of(Value value) { return static_cast<double>(value.type().count().value()); }
double size_of(Value value, int axis) { return static_cast<double>(value.dim(axis).value()); }

double flops_of(const Node& node) {
  const Op& op = node.op();
  const Values& in = node.operands();
  if (std::ranges::any_of(in, [](Value operand) { return count_of(operand) == 0; })) return 0;
  if (op.is<MatMul>()) return 2 * count_of(node.result()) * size_of(in[0], -1);
  if (op.is<Conv>()) return 2 * count_of(node.result()) * count_of(in[1]) / size_of(in[1], 0);
  if (op.is<ConvTranspose>()) return 2 * count_of(in[0]) / size_of(in[0], -1) * count_of(in[1]);
  if (op.is<Attention>()) return 2 * (count_of(in[0]) + count_of(node.result())) * size_of(in[1], 1);
  return 0;
}

bool is_channels_last(Value value) {
  return std::ranges::any_of(value.node().aliases(), [&](const Alias& alias) {
    const Transpose* transpose = alias.views.empty() ? nullptr : alias.views.back().as<Transpose>();
    return alias.result == value.index() && transpose != nullptr && value.rank() > 2 &&
           std::ssize(transpose->permutation) == value.rank() && transpose->permutation[0] == 0 &&
           transpose->permutation[1] == value.rank() - 1;
  });
}

}  // namespace

void count_work(const Values& inputs, const Values& outputs, LayerInfo& layer) {
  std::map<Value, double> read_in_part;  // A gather or a slice touches only what it takes.
  std::set<Value> read_whole;
  std::set<const Node*> seen;
  for (Values pending = outputs; !pending.empty();) {
    const Value value = pending.back();
    const Node& node = value.node();
    pending.pop_back();
    if (std::ranges::count(inputs, value) > 0 || !seen.insert(&node).second) continue;
    layer.flops += flops_of(node);
    for (const Value operand : node.operands()) {
      if (operand == node.operands()[0] && (node.op().is<Gather>() || node.op().is<Slice>())) {
        read_in_part[operand] += static_cast<double>(value.type().bytes());
      } else {
        read_whole.insert(operand);
      }
      pending.push_back(operand);
    }
  }

  const auto add = [&](const Values& values, const std::vector<TensorInfo>& infos) {
    for (size_t i = 0; i < values.size(); ++i) {
      const auto whole = static_cast<double>(values[i].type().bytes());
      const bool is_partial = read_in_part.contains(values[i]) && !read_whole.contains(values[i]);
      layer.bytes += is_partial ? std::min(whole, read_in_part[values[i]]) : whole;
      if (is_channels_last(values[i])) layer.channels_last.push_back(infos[i].name);
    }
  };
  add(inputs, layer.inputs);
  add(outputs, layer.outputs);
}

}  // namespace cutaway
