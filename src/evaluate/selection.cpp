#include <algorithm>

#include "evaluate/operators.h"

namespace cutaway::evaluation {
namespace {

struct Interval {
  float low;
  float high;

  float length() const { return high - low; }
  float shared_with(Interval other) const {
    return std::max(0.0F, std::min(high, other.high) - std::max(low, other.low));
  }
};

// In f32, as ONNX's own cases put overlaps exactly on the threshold.
struct Box {
  Box(const float* numbers, bool centred) : u(side(numbers, centred)), v(side(numbers + 1, centred)) {}

  static Interval side(const float* numbers, bool centred) {
    if (centred) return {numbers[0] - numbers[2] / 2, numbers[0] + numbers[2] / 2};
    return {std::min(numbers[0], numbers[2]), std::max(numbers[0], numbers[2])};
  }

  float overlap(const Box& other) const {
    const float shared = u.shared_with(other.u) * v.shared_with(other.v);
    return shared > 0 ? shared / (u.length() * v.length() + other.u.length() * other.v.length() - shared) : 0;
  }

  Interval u;
  Interval v;
};

}  // namespace

Tensor non_zero(const Tensor& x) {
  Ints found;
  for (int64_t i = 0; i < x.count(); ++i) {
    if (x.get(i).real() != 0) found.push_back(i);
  }
  const Ints strides = dense_strides(x.shape());
  Tensor result(DType::i64, {x.rank(), std::ssize(found)});
  int64_t* next = result.data<int64_t>();
  for (int axis = 0; axis < x.rank(); ++axis) {
    for (const int64_t position : found) *next++ = position / strides[axis] % x.shape()[axis];
  }
  return result;
}

Tensor non_max_suppression(const NonMaxSuppression& op, const Tensors& in) {
  const Tensor boxes = in[0].converted(DType::f32).aligned();
  const Tensor scores = in[1].converted(DType::f32).aligned();
  const int64_t most = in[2].get(0).integer();
  const double most_overlap = in[3].get(0).real();
  const double least_score = in[4].get(0).real();
  const int64_t classes = scores.shape()[1];
  const int64_t count = scores.shape()[2];

  Ints selected;
  for (int64_t list = 0; list < scores.shape()[0] * classes; ++list) {
    const int64_t image = list / classes;
    const float* score = scores.data<float>() + list * count;
    Ints order;
    for (int64_t i = 0; i < count; ++i) {
      if (score[i] > least_score) order.push_back(i);
    }
    std::ranges::stable_sort(order, [&](int64_t a, int64_t b) { return score[a] > score[b]; });
    std::vector<Box> kept;
    for (const int64_t i : order) {
      if (std::ssize(kept) >= most) break;
      const Box box(boxes.data<float>() + (image * count + i) * 4, op.centred_boxes);
      if (std::ranges::any_of(kept, [&](const Box& better) { return box.overlap(better) > most_overlap; })) continue;
      kept.push_back(box);
      selected.insert(selected.end(), {image, list % classes, i});
    }
  }
  return Tensor::from_ints(DType::i64, {std::ssize(selected) / 3, 3}, selected);
}

}  // namespace cutaway::evaluation
