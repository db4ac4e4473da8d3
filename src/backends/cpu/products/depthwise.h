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

  Depthwise(const Group& group, CpuStep& step, WeightStore& weights);

  const ImageConv& sizes() const { return conv_; }

  // Computes row `y`. `input_row(i)` gives the input's row i, in which pixels are `pixel_stride` apart.
  template <class InputRow>
  void run_row(int64_t y, const InputRow& input_row, int64_t pixel_stride, const Target& target) const {
    const float* inputs[kMostTapRows];
    for (int64_t tap = 0; tap < conv_.y.taps; ++tap) {
      const int64_t row = y * conv_.y.stride + tap * conv_.y.dilation - conv_.y.pad;
      inputs[tap] = row >= 0 && row < conv_.y.in ? input_row(row) : nullptr;
    }
    simd::depthwise_row({inputs, reinterpret_cast<const float*>(weights_.get()), target.out, conv_.channels,
                         pixel_stride, conv_.x.in, conv_.x.out, conv_.y.taps, conv_.x.taps, conv_.x.stride,
                         conv_.x.dilation, conv_.x.pad, target.finish});
  }

 private:
  static constexpr int64_t kMostTapRows = 64;

  ImageConv conv_;
  Memory weights_;
};

// The latest few rows of a convolution's input, for one that is made on demand.
class RowRing {
 public:
  RowRing(const ImageConv& conv, CpuStep& step)
      : y_(conv.y),
        row_elements_(conv.x.in * conv.channels),
        memory_(step.reserve_for_each_thread(rows() * row_elements_ * sizeof(float))) {}

  int64_t rows() const { return (y_.taps - 1) * y_.dilation + 1; }

  // One thread's view of it. It does least work if the result's rows come in order.
  class Reader {
   public:
    Reader(const RowRing& ring, const Launch& launch, int thread)
        : ring_(ring), data_(ring.memory_.in(launch, thread)) {}

    float* operator()(int64_t row) const { return data_ + row % ring_.rows() * ring_.row_elements_; }

    // Calls `make(Span rows, float* to)` for the rows that row `y` of the result needs, and that are not there yet.
    template <class Make>
    void prepare(int64_t image, int64_t y, const Make& make) {
      const int64_t top = y * ring_.y_.stride - ring_.y_.pad;
      if (image != image_ || y < y_) made_ = 0;
      image_ = image;
      y_ = y;
      const int64_t end = std::min(top + ring_.rows(), ring_.y_.in);
      for (made_ = std::max(made_, top); made_ < end;) {
        const int64_t count = std::min(end - made_, ring_.rows() - made_ % ring_.rows());
        make(Span{made_, count}, (*this)(made_));
        made_ += count;
      }
    }

   private:
    const RowRing& ring_;
    float* data_;
    int64_t image_ = -1;
    int64_t y_ = 0;
    int64_t made_ = 0;  // The first row that is not there.
  };

 private:
  ImageConv::Axis y_;
  int64_t row_elements_;
  Region memory_;
};

}  // namespace cutaway::cpu
