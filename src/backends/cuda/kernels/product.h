#pragma once

#include <memory>
#include <optional>

#include "backends/cuda/kernels/blueprint.h"

namespace cutaway::cuda {

// One spatial axis of a product's image.
struct Sweep {
  int64_t size = 1;
  int64_t pitch = 0;  // In elements.
  int64_t outputs = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;  // Before the first element.

  int64_t span(int64_t windows) const { return (windows - 1) * stride + (taps - 1) * dilation + 1; }
  bool is_padded() const { return pad > 0 || span(outputs) - pad > size; }
  bool is_plain() const { return taps == 1 && stride == 1 && pad == 0 && outputs == size; }
};

// A convolution or a matrix product by constant weights in a half type, as one thing: a 2-D convolution of a strided
// image. A matrix is an image of one line, under a window of one tap. The result has a row for each window.
struct Product {
  std::shared_ptr<const Group> group;
  DType dtype = DType::f16;

  int image_input = 0;
  DType stored = DType::f16;
  int64_t offset = 0;
  int64_t batch = 1;
  int64_t image_pitch = 0;
  Sweep y, x;
  int64_t all_channels = 0;
  int64_t channel_pitch = 1;

  int weights_input = 0;
  Tensor constant;
  View weights;  // Into `constant`, as [columns, taps down, taps across, channels of a group].
  int64_t groups = 1;
  // Neighbouring groups are joined into bands that are wide enough for a tile, with zeros in the weights between them.
  // The last band may have fewer. It then reads as many channels as the others, ending with the image's last.
  int64_t band_groups = 1;

  int64_t rows() const { return batch * y.outputs * x.outputs; }
  int64_t columns() const { return weights.sizes[0]; }
  int64_t taps() const { return y.taps * x.taps; }
  int64_t channels() const { return all_channels / groups * band_groups; }
  int64_t band_columns() const { return columns() / groups * band_groups; }
  bool has_bands() const { return band_groups < groups; }
  bool is_matrix() const { return batch == 1 && y.size == 1 && y.is_plain() && x.is_plain(); }
  bool is_depthwise() const { return groups > 1 && groups == all_channels && groups == columns(); }
  bool has_vectors_of(int64_t elements) const;  // Whether that many channels are one aligned load of `dtype`.

  // With the narrowest bands of whole `width` columns. Empty if those would be mostly zeros.
  std::optional<Product> in_bands_of(int64_t width) const;

  Tensor dense_weights() const;  // [columns, taps, channels], in `dtype`.
  PackedInput packing(std::string_view name, std::function<Tensor(const Product&)> pack) const;

  // The sizes as constants, the types `T` and `Stored`, `prefetch_constants()`, and an `Epilogue` of `lanes` columns.
  void define(SourceText& text, int64_t lanes, bool returns_result = false) const;
};

std::optional<Product> as_product(const Group& group, const Target& target);

// Two products, of which the second's image is the whole result of the first. They number their buffers as one step.
struct ProductPair {
  Product first;
  Product second;
};

std::optional<ProductPair> as_product_pair(const Group& first, const Group& second, const Target& target);

// A product whose residual is another product, with at most a bias: a ResNet block's projection, say. The epilogue of
// `main` expects the sum of the two, and adds both biases. They number their buffers as one step.
struct ProductSum {
  Product main;
  Product addend;
};

std::optional<ProductSum> as_product_sum(const Group& first, const Group& second, const Target& target);

// A matrix product whose image is the whole result of an element-wise group. They number their buffers as one step.
struct MappedProduct {
  Group map;
  Product product;
};

std::optional<MappedProduct> as_mapped_product(const Group& first, const Group& second, const Target& target);

// The tensor cores hand a thread two columns in every eight. Within each 32, the weights' columns are packed so that
// those make eight neighbours: this is the column that belongs at `position`.
constexpr int64_t column_at(int64_t position) {
  return position / 32 * 32 + position % 8 / 2 * 8 + position % 32 / 8 * 2 + position % 2;
}

}  // namespace cutaway::cuda
