#include <cstring>
#include <numeric>

#include "backends/cuda/kernels/hopper_tiling.h"

namespace cutaway::cuda {
namespace {

// Weights that sum to zero over the depth give a row the result that it would have with its mean taken off.
Tensor centred(const Tensor& dense) {
  const int64_t depth = dense.shape().back();
  Tensor result(dense.dtype(), dense.shape());
  std::vector<float> line(depth);
  for (int64_t start = 0; start < dense.count(); start += depth) {
    widen_halves(dense.data<uint16_t>() + start, dense.dtype(), line.data(), depth);
    const float mean = std::reduce(line.begin(), line.end()) / static_cast<float>(depth);
    for (float& weight : line) weight -= mean;
    narrow_floats(line.data(), dense.dtype(), result.data<uint16_t>() + start, depth);
  }
  return result;
}

// [depth blocks, columns, 64], each line already swizzled as the tensor cores read it. A stage's weights are then one
// plain run of bytes, whatever the tile's width. The last tile may reach past the end, so zeros follow.
Tensor pack_weights(const Product& product) {
  const Tensor dense =
      product.norm && product.norm->centred ? centred(product.dense_weights()) : product.dense_weights();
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

// The instruction names each register of the sums, so its text depends on the tile's width.
std::string multiply_async(DType dtype, int64_t columns) {
  const int64_t count = columns / 2;
  std::vector<std::string> registers;
  std::vector<std::string> operands;
  for (int64_t i = 0; i < count; ++i) {
    registers.push_back(formatted("%{}", i));
    operands.push_back(formatted("\"+f\"(sums[{}])", i));
  }
  return formatted(R"(
__device__ __forceinline__ void multiply_async(float (&sums)[{0}], unsigned long long a, unsigned long long b, int add) {{
  asm volatile("{{ .reg .pred p; setp.ne.b32 p, %{1}, 0;"
               " wgmma.mma_async.sync.aligned.m64n{2}k16.f32.{3}.{3} {{{4}}}, %{0}, %{5}, p, 1, 1, 0, 0; }}"
               : {6} : "l"(a), "l"(b), "r"(add));
}})",
                   count, count + 2, columns, dtype, joined(registers, ","), count + 1, joined(operands, ","));
}

KernelSource source_of(const Product& product, const HopperTiling& tiling) {
  SourceText text(*product.group);
  product.define(text, std::gcd(product.columns(), 8));
  const RowNorm norm = product.norm.value_or(RowNorm{});
  text.define({{"kNormalises", product.norm.has_value()}, {"kCentres", norm.centred}})
      .add(formatted("constexpr float kEpsilon = {};", norm.epsilon));
  text.define({{"kTeams", tiling.teams}, {"kWarpgroups", tiling.warpgroups}, {"kSlabs", tiling.slabs}})
      .define({{"kTileColumns", tiling.columns}, {"kPair", tiling.pair}, {"kSplit", tiling.split}})
      .define(
          {{"kBlocksPerSm", tiling.blocks_per_sm}, {"kWeightsStay", tiling.weights_stay}, {"kStages", tiling.stages}})
      .define({{"kGrid", tiling.grid}, {"kThreads", tiling.threads}, {"kSharedBytes", tiling.shared_bytes}})
      .define({{"kProducerRegisters", tiling.producer_registers}, {"kConsumerRegisters", tiling.consumer_registers}})
      .define({{"kSpareRegisters", tiling.spare_registers()}, {"kIsMatrix", product.is_matrix()}})
      .add(multiply_async(product.dtype, tiling.columns))
      .include({"hopper.cuh", "product_common.cuh", "row_norm.cuh", "product_hopper.cuh"});
  return {.text = text.text(),
          .entry = "wgmma_product",
          .grid = {static_cast<uint32_t>(tiling.grid), 1, 1},
          .threads = static_cast<uint32_t>(tiling.threads),
          .cluster = {static_cast<uint32_t>(tiling.pair * tiling.split), 1, 1},
          .shared_bytes = static_cast<size_t>(tiling.shared_bytes)};
}

std::vector<Blueprint> blueprints_of(std::optional<Product> product, const Target& target) {
  if (product) product = product->in_bands_of(64);
  if (target.architecture != 90 || !product || !product->has_vectors_of(8) || product->channels() < 16) return {};
  if (product->image_pitch == 0 || !suits_copy_engine(product->x) || !suits_copy_engine(product->y)) return {};

  std::vector<Blueprint> found;
  const char* layout = product->norm && product->norm->centred ? "wgmma centred" : "wgmma";
  for (const HopperTiling& tiling : hopper_tilings(*product, target)) {
    found.push_back({(product->norm ? "norm + " : "") + to_string(tiling),
                     [product = *product, tiling] { return source_of(product, tiling); },
                     {product->packing(layout, pack_weights)},
                     MappedInput{product->image_input, static_cast<size_t>(2 * product->offset),
                                 image_layout(*product, tiling.rows())}});
  }
  return found;
}

}  // namespace

std::vector<Blueprint> hopper_products(const Group& group, const Target& target) {
  return blueprints_of(as_product(group, target), target);
}

std::vector<Blueprint> norms_then_products(const Group& first, const Group& second, const Target& target) {
  const std::optional<RowNorm> norm = as_row_norm(first);
  if (!norm || !second.anchor || first.inputs[0].dtype() != first.outputs[0].dtype()) return {};
  std::optional<Product> product = as_product(with_joint_inputs(first, second).second, target);
  if (!product || !product->is_matrix() || product->groups != 1 || product->channels() != norm->length) return {};
  const int between = product->image_input;
  if (second.inputs[between] != first.outputs[0] || !second.operands[0].is_dense() || epilogue_reads(second, between))
    return {};
  product->norm = norm;
  product->image_input = static_cast<int>(second.inputs.size());
  return blueprints_of(product, target);
}

}  // namespace cutaway::cuda
