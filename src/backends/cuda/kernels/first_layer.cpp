#include "backends/cuda/codegen/generate.h"
#include "backends/cuda/kernels/shortlist.h"
#include "backends/cuda/kernels/warp_operands.h"
#include "ops/linear.h"

namespace cutaway::cuda {
namespace {

// A convolution, and the square windows that its result is pooled over. With no pooling they have one tap.
struct Layers {
  Product product;
  Sweep pool_y, pool_x;
  bool pools = false;

  int64_t chunks() const { return divide_up(product.columns(), 32); }
};

// How first_layer.cuh divides the windows.
struct Tiling {
  int64_t down = 1;
  int64_t across = 1;
  int64_t warps_per_chunk = 1;

  int64_t pixels(const Layers& layers) const { return layers.pool_y.span(down) * layers.pool_x.span(across); }
  int64_t blocks(const Layers& layers) const {
    return layers.product.batch * divide_up(layers.pool_y.outputs, down) * divide_up(layers.pool_x.outputs, across);
  }
  int64_t image_words(const Layers& layers) const {
    const Product& product = layers.product;
    return product.channels() * product.y.span(layers.pool_y.span(down)) *
           divide_up(product.x.span(layers.pool_x.span(across)), 2);
  }
  int64_t shared_bytes(const Layers& layers) const {
    return round_up(image_words(layers), 4) * 4 + (layers.pools ? pixels(layers) * layers.chunks() * 64 : 0);
  }
};

bool suits(const Product& product) {
  return product.groups == 1 && product.channels() < 8 && product.columns() % 8 == 0 && product.columns() <= 128 &&
         product.x.taps >= 5 && product.x.stride % 2 == 0 && product.x.dilation == 1 && product.y.dilation == 1 &&
         warp_steps(product, Loading::pairs) <= 7;
}

// A warp holds about 170 registers, so twelve fit in a multiprocessor.
int64_t estimate_cycles(const Tiling& tiling, const Layers& layers, const Target& target) {
  const int64_t warps = tiling.warps_per_chunk * layers.chunks();
  const int64_t steps = warp_steps(layers.product, Loading::pairs);
  const int64_t slabs = divide_up(tiling.pixels(layers), 16 * tiling.warps_per_chunk);
  const int64_t instructions =
      steps * 30 + divide_up(tiling.image_words(layers), 32 * warps) * 25 + slabs * (steps * 30 + 90);
  const int64_t blocks = divide_up(tiling.blocks(layers), target.multiprocessors);
  const int64_t resident =
      std::clamp<int64_t>(static_cast<int64_t>(target.shared_bytes) / tiling.shared_bytes(layers), 1, 12 / warps);
  return 2000 + blocks * instructions * warps / 4 + divide_up(blocks, resident) * (1000 + instructions);
}

KernelSource source_of(const Layers& layers, const Tiling& tiling) {
  const Product& product = layers.product;
  const int64_t threads = 32 * tiling.warps_per_chunk * layers.chunks();
  SourceText text(*product.group);
  product.define(text, 8, /*returns_result=*/layers.pools);
  define_warp_operands(text, product, Loading::pairs, {});
  text.add(formatted("#define POOLS {}", layers.pools ? 1 : 0))
      .define({{"kTileY", layers.pool_y.span(tiling.down)}, {"kTileX", layers.pool_x.span(tiling.across)}})
      .define({{"kPoolTileY", tiling.down}, {"kPoolTileX", tiling.across}})
      .define({{"kPooledY", layers.pool_y.outputs}, {"kPooledX", layers.pool_x.outputs}})
      .define({{"kPoolPadY", layers.pool_y.pad}, {"kPoolPadX", layers.pool_x.pad}})
      .define({{"kPoolTaps", layers.pool_x.taps}, {"kPoolStride", layers.pool_x.stride}})
      .define({{"kOutputBuffer", std::ssize(product.group->inputs)}})
      .define({{"kThreads", threads}, {"kSharedBytes", tiling.shared_bytes(layers)}})
      .include({"first_layer.cuh"});
  return {.text = text.text(),
          .entry = "first_layer",
          .grid = {static_cast<uint32_t>(tiling.blocks(layers)), 1, 1},
          .threads = static_cast<uint32_t>(threads),
          .shared_bytes = static_cast<size_t>(tiling.shared_bytes(layers))};
}

std::vector<Blueprint> blueprints_of(const Layers& layers, const Target& target) {
  std::vector<Estimate<Tiling>> estimates;
  for (const int64_t down : {2, 4, 7, 8, 16}) {
    for (const int64_t across : {4, 7, 8, 14, 16, 28, 56}) {
      for (const int64_t warps : {4, 8}) {
        const Tiling tiling{down, across, warps / layers.chunks()};
        if (down > across || tiling.shared_bytes(layers) > 64 << 10) continue;
        estimates.push_back({tiling, estimate_cycles(tiling, layers, target), static_cast<int>(warps)});
      }
    }
  }
  std::vector<Blueprint> found;
  for (const Tiling& tiling : shortlist(std::move(estimates), {6, 4, 40})) {
    found.push_back({formatted("planes{} {}x{} by {}", layers.pools ? " + pool" : "", tiling.down, tiling.across,
                               tiling.warps_per_chunk),
                     [layers, tiling] { return source_of(layers, tiling); },
                     {warp_weights(layers.product, Loading::pairs)}});
  }
  return found;
}

}  // namespace

std::vector<Blueprint> first_layers(const Group& group, const Target& target) {
  const std::optional<Product> product = as_product(group, target);
  if (!product || !suits(*product)) return {};
  return blueprints_of({*product, {.outputs = product->y.outputs}, {.outputs = product->x.outputs}}, target);
}

std::vector<Blueprint> first_layers_then_pool(const Group& first, const Group& second, const Target& target) {
  if (target.architecture < 80 || !first.anchor || second.anchor || second.outputs.size() != 1 || !can_return(first))
    return {};
  const Value pooled = second.outputs[0];
  const auto* pool = pooled.as<Pool>();
  if (pool == nullptr || pool->reduction != Reduction::max || pooled.operand(0) != first.outputs[0]) return {};
  const Window& window = pool->window;
  if (window.dilations != Ints{1, 1} || pool->taps[0] != pool->taps[1] || window.strides[0] != window.strides[1])
    return {};
  const std::optional<Product> product = as_product(with_joint_inputs(first, second).first, target);
  if (!product || !suits(*product) || first.outputs[0].type() != first.anchor_type) return {};
  const auto sweep = [&](int axis) {
    return Sweep{.outputs = pooled.dim(axis + 1).value(),
                 .taps = pool->taps[axis],
                 .stride = window.strides[axis],
                 .pad = window.pad_before[axis].value()};
  };
  return blueprints_of({*product, sweep(0), sweep(1), /*pools=*/true}, target);
}

}  // namespace cutaway::cuda
