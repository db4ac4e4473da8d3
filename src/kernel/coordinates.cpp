#include "kernel/coordinates.h"

#include "kernel/prepare.h"
#include "ops/builder.h"

namespace cutaway {
namespace {

// Flattens only the runs of axes that the reshape mixes. Coordinates that padding has pushed out of range on one axis
// then leave no division on the others.
Coordinates reshaped(const Coordinates& at, const Ints& from, const Ints& to) {
  Coordinates result;
  size_t read = 0;
  while (result.size() < to.size()) {
    Index element;
    Ints run{to[result.size()]};
    for (int64_t have = 1, want = run[0]; have != want;) {
      if (have < want) {
        element = element * from[read] + at[read];
        have *= from[read++];
      } else {
        want *= run.emplace_back(to[result.size() + run.size()]);
      }
    }
    for (Index& coordinate : unflattened(element, run)) result.push_back(std::move(coordinate));
  }
  return result;
}

// The position that a gather takes, if it is one valid constant.
std::optional<int64_t> fixed_position(Value value) {
  const auto* gather = value.as<Gather>();
  const std::optional<Scalar> index = gather ? single_constant(value.operand(1)) : std::nullopt;
  if (!index) return {};
  const int64_t extent = value.operand(0).dim(gather->axis).value();
  if (index->integer() < -extent || index->integer() >= extent) return {};
  return (index->integer() + extent) % extent;
}

}  // namespace

int64_t count_of(Value value) {
  int64_t count = 1;
  for (const Size& size : value.shape()) count *= size.value();
  return count;
}

Coordinates axes_over(const Ints& extents, int first_axis) {
  Coordinates at;
  for (const int64_t extent : extents) at.push_back(Index::axis(first_axis++, extent));
  return at;
}

Index flattened(const Coordinates& at, const Ints& sizes) {
  Index element;
  for (size_t axis = 0; axis < sizes.size(); ++axis) element = element * sizes[axis] + at[axis];
  return element;
}

Coordinates unflattened(const Index& element, const Ints& sizes) {
  Coordinates at(sizes.size());
  int64_t stride = 1;
  const int64_t count = product(sizes);
  for (size_t axis = sizes.size(); axis-- > 0; stride *= sizes[axis]) {
    if (sizes[axis] == 1) continue;
    at[axis] = stride * sizes[axis] == count ? element / stride : element / stride % sizes[axis];
  }
  return at;
}

Coordinates unbroadcast(const Coordinates& at, const Ints& sizes) {
  Coordinates result(at.end() - std::ssize(sizes), at.end());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) result[axis] = 0;
  }
  return result;
}

bool is_intricate(const Index& index) {
  constexpr int kMostTerms = 500;
  int terms = 0;
  index.visit([&](const Index::Term& /*term*/) { ++terms; });
  return terms > kMostTerms;
}

Value without_reshapes(Value value) {
  while (value.as<Reshape>()) value = value.operand(0);
  return value;
}

bool only_moves(Value value) {
  return value.as<Reshape>() || value.as<Transpose>() || value.as<Broadcast>() || value.as<Slice>() ||
         value.as<Roll>() || fixed_position(value);
}

Coordinates operand_coordinates(Value moved, const Coordinates& at) {
  const Ints sizes = sizes_of(moved.operand(0));
  if (moved.as<Reshape>()) return reshaped(at, sizes_of(moved), sizes);
  if (moved.as<Broadcast>()) return unbroadcast(at, sizes);
  if (const auto* transpose = moved.as<Transpose>()) return permuted(at, inverse_permutation(transpose->permutation));
  Coordinates result = at;
  if (const auto* slice = moved.as<Slice>()) {
    for (size_t axis = 0; axis < at.size(); ++axis) {
      result[axis] = at[axis] * slice->steps[axis] + slice->starts[axis].value();
    }
  } else if (const auto* roll = moved.as<Roll>()) {
    result[roll->axis] = (at[roll->axis] + roll->start) % sizes[roll->axis];
  } else {
    const auto first = result.begin() + moved.as<Gather>()->axis;
    result.insert(result.erase(first, first + moved.operand(1).rank()), fixed_position(moved).value());
  }
  return result;
}

}  // namespace cutaway
