#include "passes/match.h"
#include "passes/rules.h"

namespace cutaway::passes {
namespace {

// Convolution kernels work on runs of channels, and an image has too few. With this many outputs, gathering the
// patches first costs less than that wastes.
constexpr int64_t kFewChannels = 8;
constexpr int64_t kManyOutputs = 256;

bool embeds_patches(Value root) {
  const auto* op = root.as<Conv>();
  if (!op || op->groups != 1 || !has_constant_weights(root)) return false;
  const Value weights = root.operand(1);
  const Window& window = op->window;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const bool padded = window.pad_before[axis] != 0 || window.pad_after[axis] != 0;
    if (padded || window.dilations[axis] != 1 || weights.dim(axis + 1) != window.strides[axis]) return false;
  }
  return weights.dim(-1).value() < kFewChannels && weights.dim(0).value() >= kManyOutputs;
}

// A convolution whose windows do not overlap is a product of its patches.
Outcome multiply(Rewriter& rewriter, Value root) {
  if (!embeds_patches(root)) return Outcome::no_match;
  const Value filters = root.operand(1);
  const int rank = root.rank();
  Value x = root.operand(0);
  // A patch keeps its elements in the order in which the image has them, so that gathering it reads whole runs.
  const bool channels_first = x.as<Transpose>() && x.as<Transpose>()->permutation.back() == 1;
  if (channels_first) x = move_axis(x, rank - 1, 1);

  Shape split{x.dim(0)};
  Ints grid{0};
  Ints patch;
  for (int axis = 1; axis < rank; ++axis) {
    const int spatial = channels_first ? axis - 1 : axis;
    const bool is_spatial = spatial > 0 && spatial < rank - 1;
    if (is_spatial) {
      x = slice(x, axis, 0, root.dim(spatial) * filters.dim(spatial));
      grid.push_back(std::ssize(split));
      split.push_back(root.dim(spatial));
    }
    patch.push_back(std::ssize(split));
    split.push_back(filters.dim(is_spatial ? spatial : -1));
  }
  grid.insert(grid.end(), patch.begin(), patch.end());

  Shape rows = root.shape();
  rows.back() = product(std::span(filters.shape()).subspan(1));
  const Value ordered = channels_first ? move_axis(filters, rank - 1, 1) : filters;
  const Value weights = transpose(reshape(ordered, {filters.dim(0), rows.back()}), {1, 0});
  return rewriter.replace(root, matmul(reshape(transpose(reshape(x, split), grid), rows), weights));
}

constexpr Rule kRules[] = {{"multiply_patches", multiply}};

}  // namespace

Rules multiply_patches() { return kRules; }

}  // namespace cutaway::passes
