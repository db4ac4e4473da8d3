// Depthwise convolutions of u8 by constant i8.
#include "backends/cpu/operand.h"
#include "backends/cpu/products/image.h"
#include "backends/cpu/products/panels.h"
#include "backends/cpu/products/requantise.h"
#include "backends/cpu/simd/byte_depthwise.h"
#include "backends/cpu/tactics.h"

namespace cutaway::cpu {
namespace {

using simd::kQuad;

class IntegerDepthwiseStep final : public CpuStep {
 public:
  IntegerDepthwiseStep(const Group& group, const SharedMachine& machine, WeightStore& weights, bool with_vnni)
      : CpuStep(machine),
        conv_(*ImageConv::of(group)),
        input_(group.operands[0], Layout::unit_step, *this, DType::u8),
        lanes_(simd::vector_unit().lanes),
        taps_at_once_(with_vnni ? kQuad : 2),
        steps_(divide_up(conv_.y.taps * conv_.x.taps, taps_at_once_)),
        padded_channels_(round_up(conv_.channels, 4 * lanes_)),
        together_(pixels_in_four_vectors()),
        sum_stride_(padded_channels_ / together_),
        most_pixels_(std::max<int64_t>(kSumsAtOnce / sum_stride_, 1)),
        zeros_(most_pixels_ * conv_.x.stride * ImageStrides(input_.strides()).pixel + conv_.channels),
        requantiser_(group, *this),
        taps_(reserve_for_each_thread(steps_ * taps_at_once_ * sizeof(void*))),
        sums_(reserve_for_each_thread((most_pixels_ * sum_stride_ + padded_channels_) * sizeof(int32_t))) {
    const Tensor& constant = *constant_operand(group, 1);
    const View& view = group.operands[1];
    packed_ = weights.packed(constant,
                             formatted("{} taps in {}/{} from {}", taps_at_once_, together_, lanes_, layout_key(view)),
                             [&] { return pack(dense_elements(constant, view)); });
    release_operand(group, 1, *this);
  }

  void run(const Launch& launch) const override {
    const auto* input = input_.fetch<uint8_t>(launch);
    machine().share(conv_.batch * conv_.y.out, [&](Items& lines, int thread) {
      auto* sums = sums_.in<int32_t>(launch, thread);
      while (const auto line = lines.next()) {
        for (int64_t x = 0; x < conv_.x.out; x += most_pixels_) {
          const int64_t pixels = std::min(most_pixels_, conv_.x.out - x);
          for (int64_t i = 0; i < pixels;) {
            i += run_alike(input, *line, {x + i, pixels - i}, taps_.in<const uint8_t*>(launch, thread),
                           sums + i * sum_stride_);
          }
          requantiser_.run(launch, thread, {*line * conv_.x.out + x, 0, pixels, conv_.channels},
                           {sums, sum_stride_, 1, DType::i32});
        }
      }
    });
  }

 private:
  static constexpr int64_t kSumsAtOnce = 5 << 10;

  // Neighbours with few channels are taken as one wider pixel.
  int64_t pixels_in_four_vectors() const {
    const bool are_adjacent = conv_.x.stride * ImageStrides(input_.strides()).pixel == conv_.channels;
    return are_adjacent && 4 * lanes_ % conv_.channels == 0 ? 4 * lanes_ / conv_.channels : 1;
  }

  Tensor pack(const Tensor& weights) const {
    Tensor packed =
        Tensor::filled(taps_at_once_ == kQuad ? DType::i8 : DType::i16, {padded_channels_, steps_, taps_at_once_}, 0);
    const int64_t taps = conv_.y.taps * conv_.x.taps;
    const int64_t width = 4 * lanes_;
    for (int64_t c = 0; c < together_ * conv_.channels; ++c) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t place =
            (c / width * steps_ + tap / taps_at_once_) * width + simd::place_of_channel(c % width, lanes_);
        packed.set(place * taps_at_once_ + tap % taps_at_once_, weights.get(c % conv_.channels * taps + tap));
      }
    }
    return packed;
  }

  // Sums the first of these pixels, and those after it whose taps meet the padding alike. Returns their number.
  int64_t run_alike(const uint8_t* input, int64_t line, Span pixels, const uint8_t** taps, int32_t* sums) const {
    const ImageStrides strides(input_.strides());
    const int64_t top = line % conv_.y.out * conv_.y.stride - conv_.y.pad;
    const int64_t left = pixels.first * conv_.x.stride - conv_.x.pad;
    const int64_t room = conv_.x.in - 1 - (left + (conv_.x.taps - 1) * conv_.x.dilation);
    const int64_t count = left < 0 || room < 0 ? 1 : std::min(pixels.count, room / conv_.x.stride + 1);
    const uint8_t* image = input + line / conv_.y.out * strides.image;
    const uint8_t** tap = taps;
    for (int64_t i = 0, y = top; i < conv_.y.taps; ++i, y += conv_.y.dilation) {
      for (int64_t j = 0, x = left; j < conv_.x.taps; ++j, x += conv_.x.dilation) {
        const bool is_inside = y >= 0 && y < conv_.y.in && x >= 0 && x < conv_.x.in;
        *tap++ = is_inside ? image + y * strides.row + x * strides.pixel : zeros_.data();
      }
    }
    std::fill(tap, taps + steps_ * taps_at_once_, tap[-1]);
    const int64_t merged = count >= together_ ? together_ : 1;
    simd::depthwise_bytes({taps, taps_at_once_, steps_, merged * conv_.x.stride * strides.pixel, packed_.get(),
                           merged * conv_.channels, count / merged, sums, merged * sum_stride_});
    return count / merged * merged;
  }

  ImageConv conv_;
  Operand input_;
  int64_t lanes_;
  int64_t taps_at_once_;
  int64_t steps_;
  int64_t padded_channels_;
  int64_t together_;
  int64_t sum_stride_;
  int64_t most_pixels_;
  std::vector<uint8_t> zeros_;
  Requantiser requantiser_;
  Region taps_;
  Region sums_;
  Memory packed_;
};

// The usual layer: 3x3 taps, and one rescaling to bytes.
class WindowsStep final : public CpuStep {
 public:
  static bool suits(const Group& group) {
    const ImageConv conv = *ImageConv::of(group);
    if (conv.y.taps != 3 || conv.x.taps != 3 || conv.x.dilation != 1 || conv.x.stride > 2) return false;
    const std::optional<Requantiser::Formula> formula = Requantiser::formula_of(group);
    return formula && formula->suits_registers && !formula->constants.has_second;
  }

  WindowsStep(const Group& group, const SharedMachine& machine, WeightStore& weights, bool with_vnni)
      : CpuStep(machine),
        conv_(*ImageConv::of(group)),
        input_(group.operands[0], Layout::unit_step, *this, DType::u8),
        lanes_(simd::vector_unit().lanes),
        places_(round_up(conv_.channels, 4 * lanes_)),
        with_vnni_(with_vnni && simd::has_vnni()),
        zeros_(conv_.x.in * ImageStrides(input_.strides()).pixel + conv_.channels),
        scale_(Tensor::filled(DType::f32, {places_}, 0)),
        bias_(Tensor::filled(DType::f32, {places_}, 0)) {
    const Requantiser::Formula formula = *Requantiser::formula_of(group);
    bounds_ = formula.constants.first;
    for_each_channel([&](int64_t channel, int64_t block, int64_t place) {
      scale_.data<float>()[block * 4 * lanes_ + place] = formula.scale[channel];
      bias_.data<float>()[block * 4 * lanes_ + place] = formula.bias[channel];
    });
    const Tensor& constant = *constant_operand(group, 1);
    const View& view = group.operands[1];
    packed_ = weights.packed(constant, formatted("columns of taps in {} from {}", lanes_, layout_key(view)),
                             [&] { return pack(dense_elements(constant, view)); });
    release_operand(group, 1, *this);
  }

  void run(const Launch& launch) const override {
    const auto* input = input_.fetch<uint8_t>(launch);
    const ImageStrides strides(input_.strides());
    const int64_t lines = conv_.batch * conv_.y.out;
    machine().for_ranges(lines, lines * conv_.x.out * conv_.channels, [&](int64_t first, int64_t end, int /*thread*/) {
      simd::ByteWindows job{.in_stride = strides.pixel,
                            .in_width = conv_.x.in,
                            .stride = conv_.x.stride,
                            .pad = conv_.x.pad,
                            .weights = reinterpret_cast<const int8_t*>(packed_.get()),
                            .scale = scale_.data<float>(),
                            .bias = bias_.data<float>(),
                            .bounds = bounds_,
                            .channels = conv_.channels,
                            .out_width = conv_.x.out,
                            .with_vnni = with_vnni_};
      for (int64_t line = first; line < end; ++line) {
        for (int64_t tap = 0; tap < 3; ++tap) {
          const int64_t y = line % conv_.y.out * conv_.y.stride + tap * conv_.y.dilation - conv_.y.pad;
          job.inputs[tap] =
              y >= 0 && y < conv_.y.in ? input + line / conv_.y.out * strides.image + y * strides.row : zeros_.data();
        }
        job.out = static_cast<uint8_t*>(launch.outputs[0]) + line * conv_.x.out * conv_.channels;
        simd::slide_windows(job);
      }
    });
  }

 private:
  // Calls `visit(channel, block, place)`, twice for the channels where the last block overlaps.
  template <class Visit>
  void for_each_channel(const Visit& visit) const {
    const int64_t width = std::min(4 * lanes_, conv_.channels);
    for (int64_t block = 0; block * width < conv_.channels; ++block) {
      const int64_t first = std::min(block * width, conv_.channels - width);
      for (int64_t i = 0; i < width; ++i) visit(first + i, block, simd::place_of_channel(i, lanes_));
    }
  }

  Tensor pack(const Tensor& weights) const {
    Tensor packed = Tensor::filled(DType::i8, {places_, 3, kQuad}, 0);
    for_each_channel([&](int64_t channel, int64_t block, int64_t place) {
      for (int64_t tap = 0; tap < 9; ++tap) {
        packed.data<int8_t>()[((block * 3 + tap % 3) * 4 * lanes_ + place) * kQuad + tap / 3] =
            weights.data<int8_t>()[channel * 9 + tap];
      }
    });
    return packed;
  }

  ImageConv conv_;
  Operand input_;
  int64_t lanes_;
  int64_t places_;
  bool with_vnni_;
  std::vector<uint8_t> zeros_;
  Tensor scale_;
  Tensor bias_;
  simd::Bounds bounds_;
  Memory packed_;
};

}  // namespace

Tactic integer_depthwise_tactic(const Group& group, const SharedMachine& machine, bool with_vnni) {
  return {"int8 depthwise", [&group, machine, with_vnni](WeightStore& weights) -> std::unique_ptr<Step> {
            if (WindowsStep::suits(group)) return std::make_unique<WindowsStep>(group, machine, weights, with_vnni);
            return std::make_unique<IntegerDepthwiseStep>(group, machine, weights, with_vnni);
          }};
}

}  // namespace cutaway::cpu
