#include <algorithm>

#include "passes/match.h"
#include "passes/rules.h"

namespace cutaway::passes {
namespace {

bool moves_nothing(Value root) {
  if (const auto* op = root.as<Transpose>()) return std::ranges::is_sorted(op->permutation);
  if (const auto* op = root.as<Slice>()) {
    for (int axis = 0; axis < root.rank(); ++axis) {
      if (op->steps[axis] != 1 && op->sizes[axis] != 1) return false;
    }
  } else if (!root.as<Reshape>() && !root.as<Broadcast>() && !root.as<Pad>()) {
    return false;
  }
  return root.shape() == root.operand(0).shape();
}

Outcome drop_idle_movement(Rewriter& rewriter, Value root) {
  return moves_nothing(root) ? rewriter.replace(root, root.operand(0)) : Outcome::no_match;
}

Outcome merge_reshapes(Rewriter& rewriter, Value root) {
  if (root.as<Broadcast>() && root.type().count() == root.operand(0).type().count() && root.type().count() != 0) {
    return rewriter.replace(root, reshape(root.operand(0), root.shape()));
  }
  if (!root.as<Reshape>() || !root.operand(0).as<Reshape>()) return Outcome::no_match;
  return rewriter.replace(root, reshape(root.operand(0).operand(0), root.shape()));
}

Outcome merge_transposes(Rewriter& rewriter, Value root) {
  const auto* outer = root.as<Transpose>();
  const auto* inner = outer ? root.operand(0).as<Transpose>() : nullptr;
  if (!inner) return Outcome::no_match;
  return rewriter.replace(root,
                          transpose(root.operand(0).operand(0), permuted(inner->permutation, outer->permutation)));
}

Outcome merge_slices(Rewriter& rewriter, Value root) {
  const auto* outer = root.as<Slice>();
  const auto* inner = outer ? root.operand(0).as<Slice>() : nullptr;
  if (!inner) return Outcome::no_match;
  Slice both = *outer;
  for (int axis = 0; axis < root.rank(); ++axis) {
    constexpr int64_t kLargestStep = 1 << 30;  // A step that is never taken may be huge.
    const auto is_huge = [&](const Slice* op) {
      return op->steps[axis] > kLargestStep || op->steps[axis] < -kLargestStep;
    };
    if (is_huge(inner) || is_huge(outer)) return Outcome::no_match;
    both.starts[axis] = inner->starts[axis] + outer->starts[axis] * inner->steps[axis];
    both.steps[axis] *= inner->steps[axis];
  }
  return rewriter.replace(root, root.graph().emit(both, {root.operand(0).operand(0)}));
}

// A slice that lies within one part of a concatenation reads that part.
Outcome slice_one_part(Rewriter& rewriter, Value root) {
  const auto* op = root.as<Slice>();
  const auto* joint = op ? root.operand(0).as<Concat>() : nullptr;
  if (!joint || op->steps[joint->axis] != 1) return Outcome::no_match;
  Slice within = *op;
  Size& start = within.starts[joint->axis];
  for (const Value part : root.operand(0).node().operands()) {
    if (provably_at_most(0, start) && provably_at_most(start + op->sizes[joint->axis], part.dim(joint->axis))) {
      return rewriter.replace(root, root.graph().emit(within, {part}));
    }
    start = start - part.dim(joint->axis);
  }
  return Outcome::no_match;
}

// Drops empty parts, and takes in the parts of a concatenation that nothing else reads.
Outcome flatten_concat(Rewriter& rewriter, Value root) {
  const auto* op = root.as<Concat>();
  if (!op) return Outcome::no_match;
  Values parts;
  for (const Value part : root.node().operands()) {
    if (part.as<Concat>() && part.as<Concat>()->axis == op->axis && part.use_count() == 1) {
      parts.insert(parts.end(), part.node().operands().begin(), part.node().operands().end());
    } else if (part.dim(op->axis) != 0) {
      parts.push_back(part);
    }
  }
  if (parts.empty() || (parts.size() > 1 && parts == root.node().operands())) return Outcome::no_match;
  return rewriter.replace(root, concat(parts, op->axis));
}

constexpr Rule kRules[] = {
    {"drop_idle_movement", drop_idle_movement}, {"merge_reshapes", merge_reshapes},
    {"merge_transposes", merge_transposes},     {"merge_slices", merge_slices},
    {"slice_one_part", slice_one_part},         {"flatten_concat", flatten_concat},
};

}  // namespace

Rules simplify_movement() { return kRules; }

}  // namespace cutaway::passes
