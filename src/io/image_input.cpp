#include <algorithm>
#include <cmath>

#include "base/codes.h"
#include "io/image.h"

namespace cutaway {
namespace {

// Resamples one axis with a triangle filter, widened by the factor of any shrinking.
Tensor resampled(const Tensor& image, int axis, int64_t size) {
  const int64_t old_size = image.shape()[axis];
  if (size == old_size) return image;
  Ints shape = image.shape();
  shape[axis] = size;
  Tensor result = Tensor::filled(DType::f32, shape, 0);
  const int64_t outer = axis == 0 ? 1 : shape[0];
  const int64_t inner = dense_strides(shape)[axis];
  const double ratio = static_cast<double>(old_size) / static_cast<double>(size);
  const double radius = std::max(ratio, 1.0);

  for (int64_t position = 0; position < size; ++position) {
    const double centre = (static_cast<double>(position) + 0.5) * ratio - 0.5;
    const int64_t first = std::max<int64_t>(std::llround(std::ceil(centre - radius)), 0);
    const int64_t last = std::min<int64_t>(std::llround(std::floor(centre + radius)), old_size - 1);
    const auto weight_at = [&](int64_t source) { return radius - std::abs(static_cast<double>(source) - centre); };
    double total = 0;
    for (int64_t source = first; source <= last; ++source) total += weight_at(source);
    for (int64_t source = first; source <= last; ++source) {
      const auto weight = static_cast<float>(weight_at(source) / total);
      for (int64_t row = 0; row < outer; ++row) {
        const float* from = image.data<float>() + (row * old_size + source) * inner;
        float* to = result.data<float>() + (row * size + position) * inner;
        for (int64_t i = 0; i < inner; ++i) to[i] += weight * from[i];
      }
    }
  }
  return result;
}

// Where an input keeps an image. Sizes are -1 where any will do.
struct Layout {
  int64_t batch = 1;
  int64_t height = -1;
  int64_t width = -1;
  int64_t channels = 1;
  int channel_axis = -1;  // None, for a grey image.
};

Layout find_layout(const Ints& shape) {
  const int rank = static_cast<int>(shape.size());
  const auto counts_channels = [](int64_t size) { return size == 1 || size == 3 || size == 4; };
  if (rank == 3 || rank == 4) {
    const int first = rank - 3;
    const int last = rank - 1;
    const int64_t batch = rank == 4 ? std::max<int64_t>(shape[0], 1) : 1;
    if (counts_channels(shape[first])) return {batch, shape[first + 1], shape[last], shape[first], first};
    if (counts_channels(shape[last])) return {batch, shape[first], shape[first + 1], shape[last], last};
    if (rank == 4 && shape[first] < 0) return {batch, shape[first + 1], shape[last], 3, first};
    if (rank == 3) return {std::max<int64_t>(shape[0], 1), shape[1], shape[2]};
  }
  if (rank == 2) return {1, shape[0], shape[1]};
  throw Error(codes::input_shape, "an image does not fit an input of shape {}", shape)
      .note("an image needs a height, a width, and 1, 3 or 4 channels before or after them")
      .help("prepare the input yourself, and give it as a .npy file");
}

Tensor fitted(const Tensor& image, const Layout& layout, const Ints& resize) {
  int64_t height = image.shape()[0];
  int64_t width = image.shape()[1];
  if (resize.empty())
    return resized(image, layout.height > 0 ? layout.height : height, layout.width > 0 ? layout.width : width);
  const int64_t shorter = std::min(height, width);
  height = resize.size() == 2 ? resize[0] : height * resize[0] / shorter;
  width = resize.size() == 2 ? resize[1] : width * resize[0] / shorter;
  if (height < layout.height || width < layout.width) {
    throw Error(codes::input_shape, "the image is resized to {}x{}, but the input takes {}x{}", height, width,
                layout.height, layout.width)
        .help("resize it to at least that, or leave out --resize to stretch it to fit");
  }
  const Tensor whole = resized(image, height, width);
  const Ints sizes = {layout.height > 0 ? layout.height : height, layout.width > 0 ? layout.width : width, 4};
  const Ints strides = dense_strides(whole.shape());
  return whole.strided((height - sizes[0]) / 2 * strides[0] + (width - sizes[1]) / 2 * strides[1], sizes, strides);
}

std::vector<double> per_channel(const std::vector<double>& given, double otherwise, int64_t channels,
                                std::string_view option) {
  if (given.size() <= 1) return std::vector<double>(channels, given.empty() ? otherwise : given[0]);
  if (std::ssize(given) == channels) return given;
  throw Error(codes::usage, "{} has {} numbers, but the input has {} channels", option, given.size(), channels)
      .help("give one number, or one for each channel");
}

// f32[height, width, channels]
Tensor normalised(const Tensor& image, int64_t channels, DType dtype, const ImageOptions& options) {
  const auto scale = per_channel(options.scale, is_float(dtype) ? 1.0 / 255 : 1.0, channels, "--scale");
  const auto mean = per_channel(options.mean, 0, channels, "--mean");
  const auto deviation = per_channel(options.deviation, 1, channels, "--std");
  if (std::ranges::count(deviation, 0.0) > 0) {
    throw Error(codes::usage, "--std divides the pixels, so it cannot be 0").help("give 1 to leave them as they are");
  }
  const double least = lowest(dtype).real();
  const double most = highest(dtype).real();
  Tensor result(DType::f32, {image.shape()[0], image.shape()[1], channels});
  for (int64_t i = 0; i < result.count(); ++i) {
    const float* pixel = image.data<float>() + i / channels * 4;
    const int64_t channel = i % channels;
    const double level = channels == 1 ? 0.299 * pixel[0] + 0.587 * pixel[1] + 0.114 * pixel[2]  // Rec. 601 luma.
                                       : pixel[options.bgr && channel < 3 ? 2 - channel : channel];
    const double value = (level * scale[channel] - mean[channel]) / deviation[channel];
    const double stored = is_float(dtype) ? value : std::round(value);
    if (!is_float(dtype) && (stored < least || stored > most)) {
      throw Error(codes::input_type, "a pixel comes to {}, which an input of {} cannot hold", stored, long_name(dtype))
          .help("change --scale, --mean or --std; for int8, `--mean 128` centres the pixels");
    }
    result.data<float>()[i] = static_cast<float>(stored);
  }
  return result;
}

}  // namespace

Tensor resized(const Tensor& image, int64_t height, int64_t width) {
  return resampled(resampled(image, 0, height), 1, width);
}

Tensor image_as_input(const Tensor& image, DType dtype, const Ints& shape, const ImageOptions& options) {
  const Layout layout = find_layout(shape);
  const Tensor pixels = normalised(fitted(image, layout, options.resize), layout.channels, dtype, options);

  Ints sizes = {pixels.shape()[0], pixels.shape()[1]};
  Ints strides = {sizes[1] * layout.channels, layout.channels};
  const auto insert_axis = [&](int axis, int64_t size, int64_t stride) {
    sizes.insert(sizes.begin() + axis, size);
    strides.insert(strides.begin() + axis, stride);
  };
  const bool has_channels = layout.channel_axis >= 0;
  if (shape.size() == (has_channels ? 4U : 3U)) insert_axis(0, layout.batch, 0);
  if (has_channels) insert_axis(layout.channel_axis, layout.channels, 1);
  return pixels.strided(0, sizes, strides).converted(dtype);
}

}  // namespace cutaway
