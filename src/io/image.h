#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "base/tensor.h"

namespace cutaway {

// An image is a tensor f32[height, width, 4]: red, green, blue and alpha, each from 0 to 255.

bool is_image(const Bytes& content);  // PNG or JPEG.

// Takes any colour type and bit depth, and turns a photograph upright by its Exif orientation.
Tensor decode_image(const Bytes& content, const std::string& name);

// Bilinear, and averaging over the covered pixels when it shrinks, as Pillow and torchvision do.
Tensor resized(const Tensor& image, int64_t height, int64_t width);

// How an image becomes a model's input: resize, crop to the centre, then (pixel * scale - mean) / deviation.
struct ImageOptions {
  Ints resize;  // {height, width}, or {shorter side}. If empty, the image is stretched to the input's size.
  // One number, or one for each channel in the input's order.
  std::vector<double> scale;  // If empty, 1/255 for an input of floats, and 1 for one of integers.
  std::vector<double> mean;
  std::vector<double> deviation;
  bool bgr = false;
};

// `shape` is the input's, with -1 where any size will do. The channels lie first or last, after an optional batch
// axis, or are absent. A fixed batch is filled with copies.
Tensor image_as_input(const Tensor& image, DType dtype, const Ints& shape, const ImageOptions& options);

}  // namespace cutaway
