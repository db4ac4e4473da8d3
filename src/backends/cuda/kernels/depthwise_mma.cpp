#include <cstring>

#include "backends/cuda/kernels/product.h"
#include "backends/cuda/kernels/shortlist.h"

namespace cutaway::cuda {
namespace {

constexpr int64_t kMostTaps = 7;  // Their pairs, with a zero at either end, are the eight words of a band.

// The least length from `octets` on that puts what follows `step` banks further along. There are eight.
int64_t skewed(int64_t octets, int64_t step) { return octets + ((step - octets) % 8 + 8) % 8; }

// How depthwise_mma.cuh divides the result. A tile is 16 strips, each 8 pixels wide, of one image or several.
struct StripTiling {
  int64_t strips_x = 1;
  int64_t strips_y = 1;
  int64_t strip_lines = 1;
  int64_t warps = 8;

  int64_t images() const { return 16 / (strips_x * strips_y); }
  int64_t lines() const { return strips_y * strip_lines; }
  int64_t lines_read(const Product& product) const { return lines() + product.y.taps - 1; }

  // The pitches in shared memory put neighbouring strips, and neighbouring planes, in different banks.
  int64_t strip_row_octets() const {
    const int64_t octets = strip_lines * (strips_x + 1);
    return strips_y > 1 && strips_x < 8 ? skewed(octets, strips_x) : octets;
  }
  int64_t image_octets(const Product& product) const {
    const int64_t read = lines_read(product);
    const int64_t octets = read / strip_lines * strip_row_octets() + read % strip_lines * (strips_x + 1);
    return strips_x * strips_y < 8 ? skewed(octets, strips_x * strips_y) : octets;
  }
  int64_t plane_octets(const Product& product) const { return images() * image_octets(product) | 1; }
  int64_t shared_bytes(const Product& product) const { return 32 * 16 * plane_octets(product); }

  int64_t blocks(const Product& product) const {
    return divide_up(product.batch, images()) * divide_up(product.y.outputs, lines()) *
           divide_up(product.x.outputs, 8 * strips_x) * divide_up(product.columns(), 32);
  }

  // Blocks on one multiprocessor. A thread needs up to 80 registers, or 64 if it has two planes of short strips.
  int64_t resident(const Product& product, const Target& target) const {
    const int64_t fit = (static_cast<int64_t>(target.shared_bytes) + 1024) / (shared_bytes(product) + 1024);
    return std::min<int64_t>(fit, warps == 8 ? 3 : strip_lines <= 4 ? 2 : 1);
  }
};

// Shared memory moves 128 bytes in a cycle, and a round trip to L2 takes about 700.
int64_t estimate_cycles(const StripTiling& tiling, const Product& product, const Target& target) {
  const int64_t staged = tiling.images() * tiling.lines_read(product) * (tiling.strips_x + 1);
  const int64_t moved = 8 * staged + 32 * (4 * (tiling.strip_lines + product.y.taps - 1) + 6 * tiling.strip_lines);
  const int64_t blocks = divide_up(tiling.blocks(product), target.multiprocessors);
  const int64_t latency = 700 * (1 + divide_up(staged, 10 * tiling.warps));
  return 2000 + blocks * moved + divide_up(blocks, tiling.resident(product, target)) * latency;
}

std::vector<StripTiling> tilings(const Product& product, const Target& target) {
  std::vector<Estimate<StripTiling>> estimates;
  for (const int64_t strips_x : {1, 2, 4, 8}) {
    for (int64_t strips_y = 1; strips_x * strips_y <= 16; strips_y *= 2) {
      for (const int64_t strip_lines : {1, 2, 4, 7}) {
        for (const int64_t warps : {8, 16}) {
          const StripTiling tiling{strips_x, strips_y, strip_lines, warps};
          if (tiling.resident(product, target) == 0) continue;
          estimates.push_back({tiling, estimate_cycles(tiling, product, target), static_cast<int>(warps)});
        }
      }
    }
  }
  return shortlist(std::move(estimates), {6, 3, 50});
}

// [planes, 8 pairs, 8 lines of the filter, 2]. Pair i holds taps i - 1 and i.
Tensor pack_bands(const Product& product) {
  const Tensor dense = product.dense_weights();
  const int64_t planes = round_up(product.columns(), 32);
  Tensor packed(product.dtype, {planes, 8, 8, 2});
  std::memset(packed.data(), 0, packed.bytes());
  for (int64_t plane = 0; plane < planes; ++plane) {
    if (column_at(plane) >= product.columns()) continue;
    for (int64_t tap = 0; tap < product.taps(); ++tap) {
      uint16_t* pair = packed.data<uint16_t>() + ((plane * 8 + tap % product.x.taps) * 8 + tap / product.x.taps) * 2;
      pair[1] = pair[16] = dense.data<uint16_t>()[column_at(plane) * product.taps() + tap];
    }
  }
  return packed;
}

KernelSource source_of(const Product& product, const StripTiling& tiling, const Target& target) {
  SourceText text(*product.group);
  product.define(text, 8);
  text.define({{"kStripsX", tiling.strips_x}, {"kStripsY", tiling.strips_y}, {"kStripLines", tiling.strip_lines}})
      .define({{"kImages", tiling.images()}, {"kWarps", tiling.warps}, {"kStripRowOctets", tiling.strip_row_octets()}})
      .define({{"kImageOctets", tiling.image_octets(product)}, {"kPlaneOctets", tiling.plane_octets(product)}})
      .define({{"kLeastBlocks", tiling.resident(product, target)}, {"kLoadsAtOnce", tiling.warps == 8 ? 9 : 6}})
      .include({"product_common.cuh", "depthwise_mma.cuh"});
  return {.text = text.text(),
          .entry = "depthwise_mma",
          .grid = {static_cast<uint32_t>(tiling.blocks(product)), 1, 1},
          .threads = static_cast<uint32_t>(32 * tiling.warps),
          .shared_bytes = static_cast<size_t>(tiling.shared_bytes(product))};
}

bool suits(const Sweep& sweep) { return sweep.stride == 1 && sweep.dilation == 1 && sweep.taps <= kMostTaps; }

}  // namespace

std::vector<Blueprint> depthwise_mma(const Group& group, const Target& target) {
  const std::optional<Product> product = target.architecture >= 90 ? as_product(group, target) : std::nullopt;
  if (!product || !product->is_depthwise() || !product->has_vectors_of(8)) return {};
  if (!suits(product->x) || !suits(product->y) || product->taps() < 20) return {};
  std::vector<Blueprint> found;
  for (const StripTiling& tiling : tilings(*product, target)) {
    found.push_back(
        {formatted("depthwise mma {}x{}x{} by {}", tiling.images(), tiling.lines(), 8 * tiling.strips_x, tiling.warps),
         [product = *product, tiling, target] { return source_of(product, tiling, target); },
         {product->packing("depthwise mma", pack_bands)}});
  }
  return found;
}

}  // namespace cutaway::cuda
