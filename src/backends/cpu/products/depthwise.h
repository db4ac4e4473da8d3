#pragma once

#include "backends/cpu/products/epilogue.h"
#include "backends/cpu/products/image.h"
#include "backends/cpu/simd/convolution.h"
#include "runtime/weights.h"

namespace cutaway::cpu {

// A depthwise convolution with constant weights, a row of its result at a time.
class Depthwise {
 public:
  static bool suits(const Group& group);
  static bool suits_narrow_groups(const Group& group);  // It also takes these, which have a few channels each.

  Depthwise(const Group& group, CpuStep& step, WeightStore& weights);

  const ImageConv& sizes() const { return conv_; }

  // Computes row `y`. `input_row(i)` gives the input's row i, of `dtype`, in which pixels are `pixel_stride` apart.
  template <class InputRow>
  void run_row(int64_t y, const InputRow& input_row, DType dtype, int64_t pixel_stride, const Target& target) const {
    const void* inputs[kMostTapRows];
    for (int64_t tap = 0; tap < conv_.y.taps; ++tap) {
      const int64_t row = y * conv_.y.stride + tap * conv_.y.dilation - conv_.y.pad;
      inputs[tap] = row >= 0 && row < conv_.y.in ? input_row(row) : nullptr;
    }
    simd::depthwise_row({inputs, reinterpret_cast<const float*>(weights_.get()), target.out, conv_.channels,
                         pixel_stride, conv_.x.in, conv_.x.out, conv_.y.taps, conv_.x.taps, conv_.x.stride,
                         conv_.x.dilation, conv_.x.pad, target.finish, conv_.channels / conv_.groups, dtype});
  }

 private:
  static constexpr int64_t kMostTapRows = 64;

  ImageConv conv_;
  Memory weights_;
};

}  // namespace cutaway::cpu
