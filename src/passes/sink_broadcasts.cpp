#include <algorithm>
#include <cstring>

#include "passes/match.h"
#include "passes/rules.h"

// Work is done before a broadcast rather than after it, so that masks and tables stay as small as they really are.
namespace cutaway::passes {
namespace {

bool repeats_along(const Tensor& tensor, int axis) {
  const int64_t length = tensor.shape()[axis];
  if (length < 2 || tensor.count() == 0) return false;
  const size_t step = product(std::span(tensor.shape()).subspan(axis + 1)) * byte_size(tensor.dtype());
  for (size_t line = 0; line < tensor.bytes(); line += length * step) {
    if (std::memcmp(tensor.data() + line, tensor.data() + line + step, (length - 1) * step) != 0) return false;
  }
  return true;
}

// The smallest value that broadcasts to x. A vector that is not all one number, such as a bias, stays as it is.
Value unrepeated(Value x) {
  const Tensor* tensor = constant_of(x);
  if (!tensor) return beneath_broadcast(x);
  Ints sizes = tensor->shape();
  for (int axis = 0; axis < tensor->rank(); ++axis) {
    if (repeats_along(*tensor, axis)) sizes[axis] = 1;
  }
  if (sizes == tensor->shape()) return x;
  return constant(x.graph(), tensor->strided(0, sizes, dense_strides(tensor->shape())));
}

// f(broadcast(x), y)  =>  broadcast(f(x, y))
Outcome sink_broadcast_through_map(Rewriter& rewriter, Value root) {
  if (!root.as<Map>() && !root.as<Cast>()) return Outcome::no_match;
  Values operands = root.node().operands();
  for (Value& operand : operands) {
    // Libraries take a bias as a vector, even if its elements happen to be equal.
    const bool is_bias = constant_of(operand) && is_map(root, Fn::add) && is_float(operand.dtype()) &&
                         is_per_channel(operand, root) && largest_magnitude(*constant_of(operand)) > 0;
    if (!is_bias) operand = unrepeated(operand);
  }
  if (operands == root.node().operands()) return Outcome::no_match;
  return rewriter.replace(root, broadcast(reapplied(root, operands), root.shape()));
}

// table[broadcast(i)]  =>  broadcast(table[i])
Outcome sink_broadcast_through_gather(Rewriter& rewriter, Value root) {
  if (!root.as<Gather>()) return Outcome::no_match;
  const Value indices = unrepeated(root.operand(1));
  if (indices == root.operand(1)) return Outcome::no_match;
  const Value few = reapplied(root, {root.operand(0), with_rank(indices, root.operand(1).rank())});
  return rewriter.replace(root, broadcast(few, root.shape()));
}

// A reshape that only adds or drops axes of size 1 goes before the broadcast.
Outcome sink_broadcast_through_reshape(Rewriter& rewriter, Value root) {
  if (!root.as<Reshape>() || !root.operand(0).as<Broadcast>()) return Outcome::no_match;
  const Value wide = root.operand(0);
  const Value x = with_rank(wide.operand(0), wide.rank());
  Shape shape(root.rank(), 1);
  for (int to = 0, from = 0; to < root.rank() && x.type().count() != 1; ++to) {
    if (root.dim(to) == 1) continue;
    while (from < wide.rank() && wide.dim(from) == 1) ++from;
    if (from == wide.rank() || wide.dim(from) != root.dim(to)) return Outcome::no_match;
    shape[to] = x.dim(from++);
  }
  if (product(shape) != x.type().count()) return Outcome::no_match;
  return rewriter.replace(root, broadcast(reshape(x, shape), root.shape()));
}

Outcome sink_broadcast_through_slice(Rewriter& rewriter, Value root) {
  if (!root.as<Slice>() || !root.operand(0).as<Broadcast>()) return Outcome::no_match;
  const Value x = with_rank(root.operand(0).operand(0), root.rank());
  Slice part = *root.as<Slice>();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) == root.operand(0).dim(axis)) continue;
    if (x.dim(axis) != 1) return Outcome::no_match;
    part.starts[axis] = 0;
    part.steps[axis] = 1;
    part.sizes[axis] = 1;
  }
  return rewriter.replace(root, broadcast(root.graph().emit(part, {x}), root.shape()));
}

Outcome merge_broadcasts(Rewriter& rewriter, Value root) {
  if (!root.as<Broadcast>() || !root.operand(0).as<Broadcast>()) return Outcome::no_match;
  return rewriter.replace(root, broadcast(root.operand(0).operand(0), root.shape()));
}

Outcome shrink_attention_mask(Rewriter& rewriter, Value root) {
  if (!root.as<Attention>() || root.node().operands().size() < 4) return Outcome::no_match;
  Values operands = root.node().operands();
  operands[3] = with_rank(unrepeated(operands[3]), 4);
  return operands[3] == root.operand(3) ? Outcome::no_match : rewriter.replace(root, reapplied(root, operands));
}

constexpr Rule kRules[] = {
    {"sink_broadcast", sink_broadcast_through_map},
    {"sink_broadcast", sink_broadcast_through_gather},
    {"sink_broadcast", sink_broadcast_through_reshape},
    {"sink_broadcast", sink_broadcast_through_slice},
    {"merge_broadcasts", merge_broadcasts},
    {"shrink_attention_mask", shrink_attention_mask},
};

}  // namespace

Rules sink_broadcasts() { return kRules; }

}  // namespace cutaway::passes
