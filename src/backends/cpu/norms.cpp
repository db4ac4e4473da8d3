// Softmax and the norms, in fewer passes than their expansions take.
#include "backends/cpu/simd/norms.h"

#include <cmath>

#include "backends/cpu/operand.h"
#include "backends/cpu/tactics.h"
#include "ops/composite.h"

namespace cutaway::cpu {
namespace {

// The first of the axes that make one row, for the operators that work on rows.
std::optional<int> first_row_axis(const Op& op) {
  if (const auto* softmax = op.as<Softmax>()) return softmax->axis;
  if (const auto* norm = op.as<LayerNorm>()) return norm->axis;
  if (const auto* norm = op.as<RmsNorm>()) return norm->axis;
  return std::nullopt;
}

// A scale or a bias that is one number is repeated to `columns`.
std::vector<Operand> dense_operands(const Group& group, int64_t columns, CpuStep& step) {
  std::vector<Operand> operands;
  for (View view : group.operands) {
    if (!operands.empty() && product(view.sizes) == 1) view = {view.buffer, view.dtype, view.offset, {columns}, {0}};
    operands.emplace_back(view, Layout::dense, step, operands.empty() ? kernel_dtype(view.dtype) : DType::f32);
  }
  return operands;
}

class RowStep final : public CpuStep {
 public:
  RowStep(const Group& group, const SharedMachine& machine, WeightStore& /*weights*/)
      : CpuStep(machine),
        columns_(product(std::span(group.operands[0].sizes).subspan(*first_row_axis(*group.anchor)))),
        rows_(product(group.operands[0].sizes) / columns_),
        operands_(dense_operands(group, columns_, *this)) {
    if (const auto* softmax = group.anchor->as<Softmax>()) log_ = softmax->log;
    if (const auto* norm = group.anchor->as<LayerNorm>()) epsilon_ = static_cast<float>(norm->epsilon);
    if (const auto* norm = group.anchor->as<RmsNorm>()) epsilon_ = static_cast<float>(norm->epsilon);
  }

  void run(const Launch& launch) const override {
    const auto* x = operands_[0].fetch<std::byte>(launch);
    const float* scale = operands_.size() > 1 ? operands_[1].fetch(launch) : nullptr;
    const float* bias = operands_.size() > 2 ? operands_[2].fetch(launch) : nullptr;
    auto* out = static_cast<std::byte*>(launch.outputs[0]);
    const int64_t row_bytes = columns_ * operands_[0].element_bytes();
    machine().for_ranges(rows_, 3 * rows_ * columns_, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t at = first * row_bytes; at < end * row_bytes; at += row_bytes) {
        if (scale != nullptr) {
          simd::normalise_row(operands_[0].dtype(), x + at, scale, bias, epsilon_, columns_, out + at);
        } else {
          simd::softmax_row(reinterpret_cast<const float*>(x + at), columns_, log_, reinterpret_cast<float*>(out + at));
        }
      }
    });
  }

 private:
  int64_t columns_;
  int64_t rows_;
  std::vector<Operand> operands_;
  float epsilon_ = 0;
  bool log_ = false;
};

// Takes each channel's moments over parts of an image that fit the first-level cache, and then merges them.
class GroupNormStep final : public CpuStep {
 public:
  GroupNormStep(const Group& group, const SharedMachine& machine, WeightStore& /*weights*/)
      : CpuStep(machine),
        op_(*group.anchor->as<GroupNorm>()),
        operands_(dense_operands(group, group.operands[0].sizes.back(), *this)),
        result_(group.anchor_type, *this, operands_[0].dtype()),
        batch_(operands_[0].sizes().front()),
        channels_(operands_[0].sizes().back()),
        pixels_(product(operands_[0].sizes()) / batch_ / channels_),
        parts_(divide_up(pixels_, std::max<int64_t>(6144 / channels_, 32))),
        moments_(reserve(batch_ * parts_ * 2 * channels_ * sizeof(float))),
        factors_(reserve_for_each_thread(2 * channels_ * sizeof(float))) {}

  void run(const Launch& launch) const override {
    const auto* x = operands_[0].fetch<std::byte>(launch);
    auto* out = static_cast<std::byte*>(result_.target(launch));
    const DType dtype = operands_[0].dtype();
    const int64_t pixel_bytes = channels_ * operands_[0].element_bytes();
    const float* scale = operands_[1].fetch(launch);
    const float* bias = operands_[2].fetch(launch);
    const auto pixels_of = [&](int64_t item) {
      const Span part = part_of(pixels_, parts_, item % parts_);
      return Span{item / parts_ * pixels_ + part.first, part.count};
    };
    machine().share(batch_ * parts_, [&](Items& items, int /*thread*/) {
      while (const auto item = items.next()) {
        float* means = moments_.in(launch) + *item * 2 * channels_;
        const Span pixels = pixels_of(*item);
        simd::column_moments(dtype, x + pixels.first * pixel_bytes, pixels.count, channels_, means, means + channels_);
      }
    });
    machine().share(batch_ * parts_, [&](Items& items, int thread) {
      float* centres = factors_.in(launch, thread);
      int64_t merged = -1;
      while (const auto item = items.next()) {
        const int64_t image = *item / parts_;
        if (std::exchange(merged, image) != image)
          merge(moments_.in(launch) + image * parts_ * 2 * channels_, scale, centres);
        const Span pixels = pixels_of(*item);
        simd::standardise_columns(dtype, x + pixels.first * pixel_bytes, centres, centres + channels_, bias,
                                  pixels.count, channels_, out + pixels.first * pixel_bytes);
      }
    });
    result_.deliver(launch);
  }

 private:
  // Writes each channel's centre, and after those each channel's factor.
  void merge(const float* moments, const float* scale, float* centres) const {
    const int64_t width = channels_ / op_.groups.value();
    for (int64_t first = 0; first < channels_; first += width) {
      double sum = 0;
      double squares = 0;
      const float origin = moments[first];  // Near the mean, so that the last subtraction cancels little.
      for (int64_t part = 0; part < parts_; ++part) {
        const auto count = static_cast<double>(part_of(pixels_, parts_, part).count);
        const float* means = moments + part * 2 * channels_;
        for (int64_t c = first; c < first + width; ++c) {
          const double distance = means[c] - origin;
          sum += count * distance;
          squares += means[channels_ + c] + count * distance * distance;
        }
      }
      const auto count = static_cast<double>(pixels_ * width);
      const auto factor = static_cast<float>(1 / std::sqrt((squares - sum * sum / count) / count + op_.epsilon));
      std::fill_n(centres + first, width, static_cast<float>(origin + sum / count));
      for (int64_t c = first; c < first + width; ++c) centres[channels_ + c] = scale[c] * factor;
    }
  }

  GroupNorm op_;
  std::vector<Operand> operands_;
  Result result_;
  int64_t batch_;
  int64_t channels_;
  int64_t pixels_;
  int64_t parts_;
  Region moments_;
  Region factors_;
};

}  // namespace

bool has_norm_kernel(const Node& composite) {
  const Values& operands = composite.operands();
  const Ints sizes = to_ints(operands[0].shape());
  const std::optional<int> axis =
      composite.op().is<GroupNorm>() ? operands[0].rank() - 1 : first_row_axis(composite.op());
  // Interpreted, a group norm is slow enough to be worth two conversions.
  const DType dtype = operands[0].dtype();
  const bool takes_type = composite.op().is<GroupNorm>() ? fits_f32(dtype)
                          : composite.op().is<Softmax>() ? dtype == DType::f32
                                                         : dtype == kernel_dtype(dtype);
  if (!axis || !takes_type || product(sizes) == 0) return false;
  const int64_t columns = product(std::span(sizes).subspan(*axis));
  if (composite.op().is<Softmax>()) return columns == sizes[*axis] && columns >= 8;
  return std::ranges::all_of(std::span(operands).subspan(1), [&](Value operand) {
    const auto last = std::span(operand.shape()).last(std::min(operand.shape().size(), sizes.size() - *axis));
    return operand.type().count() == 1 || (operand.type().count() == columns && product(last) == columns);
  });
}

Tactics norm_tactics(const Group& group, const SharedMachine& machine) {
  if (group.anchor->is<GroupNorm>()) return {tactic_of<GroupNormStep>("by channels", group, machine)};
  if (first_row_axis(*group.anchor)) return {tactic_of<RowStep>("by rows", group, machine)};
  return {};
}

}  // namespace cutaway::cpu
