#include <cstring>
#include <numeric>

#include "backends/cuda/kernels/hopper_tiling.h"
#include "backends/cuda/kernels/wgmma.h"

namespace cutaway::cuda {
namespace {

// [depth blocks, columns, 64], each line already swizzled as the tensor cores read it. A stage's weights are then one
// plain run of bytes, whatever the tile's width. The last tile may reach past the end, so zeros follow.
Tensor pack_weights(const Product& product) {
  const Tensor dense = product.dense_weights();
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

bool suits_copy_engine(const Sweep& sweep) {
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

KernelSource source_of(const Product& product, const HopperTiling& tiling) {
  SourceText text(*product.group);
  product.define(text, std::gcd(product.columns(), 8));
  text.define({{"kTeams", tiling.teams}, {"kWarpgroups", tiling.warpgroups}, {"kSlabs", tiling.slabs}})
      .define({{"kTileColumns", tiling.columns}, {"kPair", tiling.pair}, {"kSplit", tiling.split}})
      .define(
          {{"kBlocksPerSm", tiling.blocks_per_sm}, {"kWeightsStay", tiling.weights_stay}, {"kStages", tiling.stages}})
      .define({{"kGrid", tiling.grid}, {"kThreads", tiling.threads}, {"kSharedBytes", tiling.shared_bytes}})
      .define({{"kProducerRegisters", tiling.producer_registers}, {"kConsumerRegisters", tiling.consumer_registers}})
      .define({{"kSpareRegisters", tiling.spare_registers()}, {"kIsMatrix", product.is_matrix()}})
      .add(print_wgmma(product.dtype, tiling.columns, LeftFactor::shared))
      .include({"hopper.cuh", "product_common.cuh", "product_hopper.cuh"});
  return {.text = text.text(),
          .entry = "wgmma_product",
          .grid = {static_cast<uint32_t>(tiling.grid), 1, 1},
          .threads = static_cast<uint32_t>(tiling.threads),
          .cluster = {static_cast<uint32_t>(tiling.pair * tiling.split), 1, 1},
          .shared_bytes = static_cast<size_t>(tiling.shared_bytes)};
}

}  // namespace

std::vector<Blueprint> hopper_products(const Group& group, const Target& target) {
  std::optional<Product> product = target.architecture == 90 ? as_product(group, target) : std::nullopt;
  if (product) product = product->in_bands_of(64);
  if (!product || !product->has_vectors_of(8) || product->channels() < 16 || product->image_pitch == 0) return {};
  if (!suits_copy_engine(product->x) || !suits_copy_engine(product->y)) return {};

  std::vector<Blueprint> found;
  for (const HopperTiling& tiling : hopper_tilings(*product, target)) {
    const MappedInput image{product->image_input, static_cast<size_t>(2 * product->offset),
                            image_layout(*product, tiling.rows())};
    found.push_back({to_string(tiling),
                     [product = *product, tiling] { return source_of(product, tiling); },
                     {product->packing("wgmma", pack_weights)},
                     {image}});
  }
  return found;
}

}  // namespace cutaway::cuda
