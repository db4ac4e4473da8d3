#include "kernel/pooled_products.h"

#include "kernel/coordinates.h"
#include "ops/builder.h"

namespace cutaway {
namespace {

constexpr int64_t kLongestSum = 8 << 10;
constexpr int64_t kMostTerms = 1 << 20;

}  // namespace

Outcome merge_pool_into_product(Rewriter& rewriter, Value root) {
  if (!root.as<MatMul>() || !constant_of(root.operand(1)) || root.operand(1).rank() != 2 || !is_float(root.dtype()) ||
      count_of(root) == 0) {
    return Outcome::no_match;
  }
  Value pooled = root.operand(0);
  while (pooled.as<Reshape>() && pooled.use_count() == 1) pooled = pooled.operand(0);
  const auto* pool = pooled.as<Reduce>();
  if (!pool || pool->reduction != Reduction::mean || pooled.use_count() > 1) return Outcome::no_match;

  const Value x = pooled.operand(0);
  const Value weights = root.operand(1);
  const int64_t length = count_of(x) / count_of(pooled) * weights.dim(0).value();
  if (x.dim(-1) != weights.dim(0) || pooled.dim(-1) != weights.dim(0) || length > kLongestSum ||
      length * count_of(root) > kMostTerms) {
    return Outcome::no_match;
  }
  Ints axes = pool->axes;
  std::erase(axes, x.rank() - 1);  // Its size is 1 if it is pooled, and the columns take its place.
  axes.push_back(x.rank());
  const Ints sizes = sizes_of(weights);
  const Value by_column = constant(root.graph(), constant_of(weights)->strided(0, {sizes[1], sizes[0]}, {1, sizes[1]}));
  const Value terms = at_least_f32(unsqueeze(x, x.rank() - 1)) * at_least_f32(by_column);
  const Value total = reduce(Reduction::mean, terms, axes) * sizes[0];
  return rewriter.replace(root, reshape(soft_cast(total, root.dtype()), root.shape()));
}

}  // namespace cutaway
