#include "backends/cuda/kernels/hopper_operands.h"

#include <algorithm>
#include <cstring>

namespace cutaway::cuda {
namespace {

Tensor pack_weights(const Product& product, const Tensor& dense) {
  const int64_t columns = round_up(product.columns(), 32);
  const int64_t channels = product.channels();
  Tensor packed(product.dtype, {depth_blocks(product) * columns + 256, 64});
  std::memset(packed.data(), 0, packed.bytes());
  for (int64_t position = 0; position < columns; ++position) {
    if (column_at(position) >= product.columns()) continue;
    for (int64_t tap = 0; tap < product.taps(); ++tap) {
      const uint16_t* from = dense.data<uint16_t>() + (column_at(position) * product.taps() + tap) * channels;
      for (int64_t channel = 0; channel < channels; channel += 8) {
        const int64_t line = (tap * divide_up(channels, 64) + channel / 64) * columns + position;
        std::memcpy(packed.data<uint16_t>() + line * 64 + ((channel / 8 ^ position) % 8) * 8, from + channel, 16);
      }
    }
  }
  return packed;
}

// The corner of the last window, from the image's last element.
int64_t upper_corner(const Sweep& sweep) { return (sweep.outputs - 1) * sweep.stride - sweep.pad - (sweep.size - 1); }

bool is_in_range(const Sweep& sweep) {
  return sweep.pitch > 0 && sweep.stride <= 8 && sweep.pad <= 127 && std::abs(upper_corner(sweep)) <= 127 &&
         (sweep.taps - 1) * sweep.dilation <= 255;
}

TensorMapLayout image_layout(const Product& product, int64_t tile_rows) {
  const Sweep& x = product.x;
  const Sweep& y = product.y;
  if (product.is_matrix())
    return {product.dtype, {product.all_channels, x.size}, {2 * x.pitch}, {64, tile_rows}, {}, {}, {}};
  return {product.dtype,
          {product.all_channels, x.size, y.size, product.batch},
          {2 * x.pitch, 2 * y.pitch, 2 * product.image_pitch},
          {64, tile_rows},
          {1, x.stride, y.stride, 1},
          {-x.pad, -y.pad},
          {upper_corner(x), upper_corner(y)}};
}

}  // namespace

bool suits_copy_engine(const Product& product) {
  return product.has_vectors_of(8) && product.channels() >= 16 && product.image_pitch > 0 && is_in_range(product.x) &&
         is_in_range(product.y);
}

int64_t depth_blocks(const Product& product) { return product.taps() * divide_up(product.channels(), 64); }

MappedInput hopper_image(const Product& product, int64_t tile_rows) {
  return {product.image_input, static_cast<size_t>(2 * product.offset), image_layout(product, tile_rows)};
}

bool can_slide(const Product& product) {
  Sweep line = product.x;
  line.outputs = sliding_line_rows(product);
  return line.stride == 1 && line.taps > 1 && line.span(1) <= 17 && is_in_range(line);
}

// The padding before one line is also that after the line above.
int64_t sliding_line_rows(const Product& product) {
  const Sweep& x = product.x;
  const int64_t read = x.span(x.outputs);
  return std::max({x.outputs, read - x.pad, std::min(read, x.pad + x.size)});
}

MappedInput sliding_hopper_image(const Product& product, int64_t tile_rows) {
  Product lines = product;
  lines.x.outputs = sliding_line_rows(product);
  return hopper_image(lines, tile_rows + product.x.span(1) - 1);
}

PackedInput hopper_weights(const Product& product) {
  return product.packing("wgmma", [](const Product& whole) { return pack_weights(whole, whole.dense_weights()); });
}

PackedInput chained_hopper_weights(const Product& product) {
  return product.packing("wgmma chained", [](const Product& whole) {
    const Tensor dense = whole.dense_weights();
    Product padded = whole;
    padded.all_channels = round_up(whole.channels(), 32);
    Tensor ordered(whole.dtype, {whole.columns(), padded.channels()});
    for (int64_t index = 0; index < ordered.count(); ++index) {
      const int64_t channel = column_at(index % padded.channels());
      const int64_t from = index / padded.channels() * whole.channels() + channel;
      ordered.data<uint16_t>()[index] = channel < whole.channels() ? dense.data<uint16_t>()[from] : 0;
    }
    return pack_weights(padded, ordered);
  });
}

}  // namespace cutaway::cuda
