#include "backends/cpu/products/depthwise.h"

#include "backends/cpu/operand.h"
#include "backends/cpu/products/panels.h"
#include "backends/cpu/tactics.h"

namespace cutaway::cpu {
namespace {

class DepthwiseStep final : public CpuStep {
 public:
  DepthwiseStep(const Group& group, const SharedMachine& machine, WeightStore& weights)
      : CpuStep(machine),
        depthwise_(group, *this, weights),
        input_(group.operands[0], Layout::unit_step, *this,
               depthwise_.sizes().is_depthwise() ? kernel_dtype(group.anchor_type.dtype) : DType::f32),
        epilogue_(group, *this, depthwise_.sizes().x.out * depthwise_.sizes().channels,
                  kernel_dtype(group.anchor_type.dtype)) {}

  void run(const Launch& launch) const override {
    const ImageConv& conv = depthwise_.sizes();
    const ImageStrides strides(input_.strides());
    const auto* input = input_.fetch<std::byte>(launch);
    const int64_t lines = conv.batch * conv.y.out;
    const int64_t cost = lines * conv.x.out * conv.channels * conv.y.taps * (conv.channels / conv.groups);
    machine().for_ranges(lines, cost, [&](int64_t first, int64_t end, int thread) {
      for (int64_t line = first; line < end; ++line) {
        const Block block{line * conv.x.out, 0, conv.x.out, conv.channels};
        const Target target = epilogue_.open(launch, thread, block);
        const auto input_row = [&](int64_t y) {
          return input + (line / conv.y.out * strides.image + y * strides.row) * input_.element_bytes();
        };
        depthwise_.run_row(line % conv.y.out, input_row, input_.dtype(), strides.pixel, target);
        epilogue_.close(launch, thread, block, target);
      }
    });
  }

 private:
  Depthwise depthwise_;
  Operand input_;
  Epilogue epilogue_;
};

}  // namespace

bool Depthwise::suits(const Group& group) {
  const std::optional<ImageConv> conv = ImageConv::of(group);
  return conv && conv->is_depthwise() && conv->channels >= simd::vector_unit().lanes && conv->y.taps <= kMostTapRows &&
         constant_operand(group, 1) != nullptr;
}

bool Depthwise::suits_narrow_groups(const Group& group) {
  const std::optional<ImageConv> conv = ImageConv::of(group);
  if (!conv || conv->groups == 1 || conv->channels != conv->outputs || constant_operand(group, 1) == nullptr)
    return false;
  const int64_t lanes = simd::vector_unit().lanes;
  const int64_t width = conv->channels / conv->groups;
  return (width == 4 || width == 8 || width == 16) && conv->channels >= lanes && conv->x.taps == 3 &&
         conv->x.stride <= 2 && conv->x.dilation == 1 && conv->y.taps <= kMostTapRows;
}

Depthwise::Depthwise(const Group& group, CpuStep& step, WeightStore& weights) : conv_(*ImageConv::of(group)) {
  const Tensor& constant = *constant_operand(group, 1);
  const View& view = group.operands[1];
  const int64_t taps = conv_.y.taps * conv_.x.taps;
  const int64_t width = conv_.channels / conv_.groups;
  const int64_t lanes = width == 1 ? conv_.channels : simd::vector_unit().lanes;
  weights_ = weights.packed(constant, formatted("{} channels last from {}", lanes, layout_key(view)), [&] {
    const Tensor filters = dense_floats(constant, view);
    const Ints sizes{conv_.y.taps, width, conv_.x.taps, lanes};
    Tensor packed(DType::f32, {divide_up(conv_.channels, lanes), product(sizes)});
    for (int64_t next = 0; next < conv_.channels; next += lanes) {
      const int64_t first = std::min(next, conv_.channels - lanes);
      const Tensor part = filters.strided(first * taps * width, sizes, {conv_.x.taps * width, 1, width, taps * width});
      std::copy_n(part.data<float>(), part.count(), packed.data<float>() + next * taps * width);
    }
    return packed;
  });
  release_operand(group, 1, step);
}

Tactics depthwise_tactics(const Group& group, const SharedMachine& machine) {
  if (!Depthwise::suits(group) || !fits_f32(group.anchor_type.dtype)) return {};
  return {tactic_of<DepthwiseStep>("depthwise", group, machine)};
}

Tactics narrow_group_tactics(const Group& group, const SharedMachine& machine) {
  if (!Depthwise::suits_narrow_groups(group) || !fits_f32(group.anchor_type.dtype)) return {};
  return {tactic_of<DepthwiseStep>("narrow groups", group, machine)};
}

}  // namespace cutaway::cpu
