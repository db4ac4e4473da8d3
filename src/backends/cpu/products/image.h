#pragma once

#include <optional>

#include "kernel/group.h"
#include "ops/linear.h"

namespace cutaway::cpu {

// The sizes of a convolution over one or two spatial axes. One axis counts as an image of one row.
struct ImageConv {
  struct Axis {
    int64_t in = 1;
    int64_t out = 1;
    int64_t taps = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t pad = 0;
  };

  static std::optional<ImageConv> of(const Group& group) {
    const auto* conv = group.anchor ? group.anchor->as<Conv>() : nullptr;
    if (conv == nullptr || conv->window.rank() > 2) return std::nullopt;
    const Ints& image = group.operands[0].sizes;
    const Ints& filters = group.operands[1].sizes;
    const Window& window = conv->window;
    const auto axis = [&](int i) {
      return Axis{.in = image[i + 1],
                  .out = group.anchor_type.dim(i + 1).value(),
                  .taps = filters[i + 1],
                  .stride = window.strides[i],
                  .dilation = window.dilations[i],
                  .pad = window.pad_before[i].value()};
    };
    return ImageConv{
        image[0],    window.rank() == 2 ? axis(0) : Axis{}, axis(window.rank() - 1), image.back(), filters[0],
        conv->groups};
  }

  bool is_depthwise() const { return groups > 1 && groups == channels && outputs == channels; }

  int64_t batch;
  Axis y;
  Axis x;
  int64_t channels;
  int64_t outputs;
  int64_t groups;
};

// The strides of such an image, in elements.
struct ImageStrides {
  explicit ImageStrides(const Ints& strides)
      : image(strides[0]), row(strides.size() == 4 ? strides[1] : 0), pixel(strides[strides.size() - 2]) {}

  int64_t image;
  int64_t row;
  int64_t pixel;
};

}  // namespace cutaway::cpu
