#include "passes/match.h"
#include "passes/rules.h"

namespace cutaway::passes {
namespace {

constexpr int64_t kMostTaps = 16;  // The sum becomes an operand of the convolution, and must fit half precision.

bool is_pointwise(Value x) {
  const auto* op = x.as<Conv>();
  if (!op || x.use_count() > 1) return false;
  const Value filters = x.operand(1);
  const Window unit = Window::unit(op->window.rank());
  return filters.type().count() == filters.dim(0) * filters.dim(-1) && op->window.strides == unit.strides &&
         op->window.pad_before == unit.pad_before && op->window.pad_after == unit.pad_after;
}

// sum_pool(conv1x1(x))  =>  conv1x1(sum_pool(x)). Both are linear, and the convolution then sees fewer pixels.
Outcome pool_before_convolution(Rewriter& rewriter, Value root) {
  const auto* pool = root.as<Pool>();
  if (!pool || pool->reduction != Reduction::sum || !is_pointwise(root.operand(0))) return Outcome::no_match;
  if (product(pool->taps) > kMostTaps || product(pool->window.strides) == 1) return Outcome::no_match;
  const Value conv = root.operand(0);
  return rewriter.replace(root, reapplied(conv, {reapplied(root, {conv.operand(0)}), conv.operand(1)}));
}

constexpr Rule kRules[] = {{"pool_before_convolution", pool_before_convolution}};

}  // namespace

Rules pool_first() { return kRules; }

}  // namespace cutaway::passes
