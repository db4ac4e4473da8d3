#include "passes/match.h"
#include "passes/rules.h"

namespace cutaway::passes {
namespace {

struct Progression {
  Size start;
  int64_t step = 1;
};

// Indices that are evenly spaced, and certain to lie inside an axis of this length.
std::optional<Progression> as_progression(const Tensor& indices, const Size& length) {
  if (indices.count() == 0) return {};
  const int64_t first = indices.get(0).integer();
  const int64_t last = indices.get(indices.count() - 1).integer();
  const auto is_inside = [&](int64_t index) {
    return index < 0 ? provably_at_most(-length, index) : provably_less(index, length);
  };
  // One index that may lie outside a dynamic axis is still checked: by the slice's type rule, once the size is known.
  const bool checked_later = indices.count() == 1 && !length.is_constant() && first == static_cast<int32_t>(first);
  if ((first < 0) != (last < 0) || !(checked_later || (is_inside(first) && is_inside(last)))) return {};
  const int64_t step = indices.count() == 1 ? 1 : (last - first) / (indices.count() - 1);
  if (step == 0) return {};
  for (int64_t i = 1; i < indices.count(); ++i) {
    if (indices.get(i).integer() != first + i * step) return {};
  }
  return Progression{first < 0 ? length + first : first, step};
}

// x[[2, 4, 6]]  =>  x[2:8:2], which needs no memory for indices and can be read in place.
Outcome slice_in_place_of_gather(Rewriter& rewriter, Value root) {
  const auto* op = root.as<Gather>();
  const Tensor* indices = op ? constant_of(root.operand(1)) : nullptr;
  if (!indices) return Outcome::no_match;
  const Value x = root.operand(0);
  const std::optional<Progression> run = as_progression(*indices, x.dim(op->axis));
  if (!run) return Outcome::no_match;
  return rewriter.replace(root, reshape(slice(x, op->axis, run->start, indices->count(), run->step), root.shape()));
}

constexpr Rule kRules[] = {{"slice_in_place_of_gather", slice_in_place_of_gather}};

}  // namespace

Rules simplify_indexing() { return kRules; }

}  // namespace cutaway::passes
