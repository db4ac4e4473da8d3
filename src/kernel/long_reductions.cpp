#include "kernel/long_reductions.h"

#include <algorithm>

#include "kernel/coordinates.h"
#include "ops/builder.h"

namespace cutaway {
namespace {

// One processor of a GPU reads about this many elements in the time of a launch.
constexpr int64_t kLong = 48 << 10;
constexpr int64_t kPiece = 8 << 10;  // It fits a block's registers.
constexpr int64_t kSector = 16;      // Neighbouring elements that only one processor should read.

struct Pieces {
  Shape shape;  // The operand's, with one reduced axis split in two.
  Ints within;  // The axes of a piece.
  int across;   // The axis that counts the pieces.
};

// Where the innermost axes are kept, or are reduced but short, neighbouring results read the same sectors.
int64_t results_in_a_sector(Value value) {
  const Ints sizes = sizes_of(value.operand(0));
  int64_t elements = 1;
  int64_t results = 1;
  for (int axis = value.rank(); axis-- > 0 && elements < kSector; elements *= sizes[axis]) {
    results *= std::min(value.dim(axis).value(), kSector / elements);
  }
  return results;
}

std::optional<Pieces> choose_pieces(Value value, int processors, int passes) {
  const Ints& axes = value.as<Reduce>()->axes;
  const Ints sizes = sizes_of(value.operand(0));
  const int64_t length = count_of(value.operand(0)) / count_of(value);
  const int axis = static_cast<int>(std::ranges::max(axes, {}, [&](int64_t candidate) { return sizes[candidate]; }));
  const int64_t sharing = results_in_a_sector(value);
  const int64_t busy = count_of(value) / sharing;
  if (busy * 2 > processors || length * sharing * passes <= kLong) return {};

  int64_t count = std::min(
      {sizes[axis], length * sharing / (kPiece / 4), std::max(4 * processors / busy, 2 * length * sharing / kPiece)});
  while (sizes[axis] % count != 0) --count;
  if (count < 4 || count == length) return {};
  Pieces pieces{value.operand(0).shape(), {}, axis};
  pieces.shape[axis] = sizes[axis] / count;
  pieces.shape.insert(pieces.shape.begin() + axis, count);
  for (const int64_t reduced : axes) pieces.within.push_back(reduced < axis ? reduced : reduced + 1);
  return pieces;
}

// For mean((x - mean(x))^2), the inner mean.
Value mean_behind_variance(Value value) {
  const Value square = value.operand(0);
  if (value.as<Reduce>()->reduction != Reduction::mean || !is_map(square, Fn::mul) ||
      square.operand(0) != square.operand(1) || !is_map(square.operand(0), Fn::sub)) {
    return {};
  }
  const Value mean = square.operand(0).operand(1);
  const auto* reduce = mean.as<Reduce>();
  const bool matches = reduce && reduce->reduction == Reduction::mean && reduce->axes == value.as<Reduce>()->axes &&
                       mean.operand(0) == square.operand(0).operand(0);
  return matches ? mean : Value();
}

Value like(Value original, Value result) { return reshape(soft_cast(result, original.dtype()), original.shape()); }

// The variance is the pieces' mean variance plus the variance of their means, so x is read once for both moments.
void split_moments(Rewriter& rewriter, Value mean, Value variance, const Pieces& pieces) {
  const Value x = at_least_f32(reshape(mean.operand(0), pieces.shape));
  const Value means = reduce(Reduction::mean, x, pieces.within);
  const Value centred = x - means;
  const Value variances = reduce(Reduction::mean, centred * centred, pieces.within);
  const Value overall = reduce(Reduction::mean, means, {pieces.across});
  const Value offset = means - overall;
  const Value spread = reduce(Reduction::mean, variances + offset * offset, {pieces.across});
  rewriter.replace(Values{mean, variance}, Values{like(mean, overall), like(variance, spread)});
}

void split(Rewriter& rewriter, Value value, const Pieces& pieces) {
  const Reduction reduction = value.as<Reduce>()->reduction;
  Value x = reshape(value.operand(0), pieces.shape);
  if (is_float(x.dtype())) x = at_least_f32(x);
  rewriter.replace(value, like(value, reduce(reduction, reduce(reduction, x, pieces.within), {pieces.across})));
}

}  // namespace

void split_long_reductions(Rewriter& rewriter, int processors) {
  std::vector<Node*> nodes = rewriter.graph().nodes();
  std::ranges::reverse(nodes);  // A variance is then met before its mean.
  for (Node* node : nodes) {
    const auto* reduce = node->op().as<Reduce>();
    const Value value = node->result();
    if (!reduce || count_of(value) == 0) continue;
    if (reduce->reduction == Reduction::mean && !is_float(value.dtype())) continue;  // Each piece would truncate.
    const Value mean = mean_behind_variance(value);
    const std::optional<Pieces> pieces = choose_pieces(value, processors, mean ? 3 : 1);
    if (!pieces) continue;
    rewriter.begin("split_long_reductions", *node);
    if (mean) {
      split_moments(rewriter, mean, value, *pieces);
    } else {
      split(rewriter, value, *pieces);
    }
  }
}

}  // namespace cutaway
