// 3x3 convolutions by Winograd's minimal filtering, with 2.25 or 4 times fewer multiplications. Tiles of the input
// are transformed, multiplied and transformed back a block at a time, within the cache.
#include <array>
#include <cmath>

#include "backends/cpu/operand.h"
#include "backends/cpu/products/epilogue.h"
#include "backends/cpu/products/image.h"
#include "backends/cpu/products/panels.h"
#include "backends/cpu/simd/convolution.h"
#include "backends/cpu/tactics.h"

namespace cutaway::cpu {
namespace {

constexpr int kTaps = 9;
constexpr int kMostPoints = 36;

// The matrix that takes a filter's nine taps to its points: Lagrange's interpolation along each axis.
std::vector<std::array<float, kTaps>> filter_transform(int size) {
  const double near = size == 2 ? 1 : std::sqrt(0.5);
  std::vector<double> finite{0, near, -near};
  if (size == 4) finite.insert(finite.end(), {2 * near, -2 * near});
  std::vector<std::array<double, 3>> lines;
  for (const double point : finite) {
    double scale = 1;
    for (const double other : finite) scale /= other == point ? 1 : point - other;
    lines.push_back({scale, scale * point, scale * point * point});
  }
  lines.push_back({0, 0, 1});

  std::vector<std::array<float, kTaps>> matrix;
  for (const auto& down : lines) {
    for (const auto& across : lines) {
      std::array<float, kTaps>& row = matrix.emplace_back();
      for (int tap = 0; tap < kTaps; ++tap) row[tap] = static_cast<float>(down[tap / 3] * across[tap % 3]);
    }
  }
  return matrix;
}

// How the tiles of one convolution are cut into blocks.
struct TileBlocks {
  TileBlocks(const ImageConv& conv, const Machine& machine, int tile_size)
      : size(tile_size),
        points(int64_t{size + 2} * (size + 2)),
        across(divide_up(conv.x.out, size)),
        down(divide_up(conv.y.out, size)),
        tiles(conv.batch * down * across),
        width(best_panel_width(conv.outputs)),
        panels(divide_up(conv.outputs, width)) {
    const int64_t cache = machine.cache_bytes();
    const int64_t tile_bytes = points * (conv.channels + width) * 4;
    const int64_t weight_bytes = points * conv.channels * conv.outputs * 4;
    // Weights that stay in the cache suit small blocks. Others are read again for each block.
    const int64_t fitting = (weight_bytes <= cache / 2 ? cache / 4 : cache) / tile_bytes;
    blocks = divide_up(tiles, std::clamp<int64_t>(fitting, 18, 96));
    if (blocks > 1 || panels % machine.threads() != 0) {
      blocks = std::min(round_up(blocks, machine.threads()), std::max(blocks, tiles / 6));
    }
  }

  int64_t block_tiles() const { return divide_up(tiles, blocks); }

  int size;
  int64_t points;
  int64_t across;
  int64_t down;
  int64_t tiles;
  int64_t width;
  int64_t panels;
  int64_t blocks = 1;
};

class WinogradStep final : public CpuStep {
 public:
  WinogradStep(const Group& group, const SharedMachine& machine, WeightStore& weights, int size)
      : CpuStep(machine),
        conv_(*ImageConv::of(group)),
        plan_(conv_, *machine, size),
        lanes_(simd::vector_unit().lanes),
        input_(group.operands[0], Layout::unit_step, *this, kernel_dtype(group.anchor_type.dtype)),
        epilogue_(group, *this, size * conv_.x.out * plan_.width, input_.dtype()),
        zeros_(conv_.channels),
        // An odd number of cache lines keeps one tile's points out of each other's cache sets.
        input_stride_(round_up(plan_.block_tiles() * conv_.channels, 32) + 16),
        sum_stride_(round_up(plan_.block_tiles() * plan_.width, 32) + 16),
        inputs_(reserve_for_each_thread(plan_.points * input_stride_ * sizeof(float))),
        sums_(reserve_for_each_thread(plan_.points * sum_stride_ * sizeof(float))),
        table_(reserve_for_each_thread(plan_.block_tiles() * sizeof(void*))) {
    const Tensor& constant = *constant_operand(group, 1);
    const View& view = group.operands[1];
    const std::string layout = formatted("winograd {} in {}/{} from {}", size, plan_.width, lanes_, layout_key(view));
    weights_ = weights.packed(constant, layout, [&] { return transform_filters(dense_floats(constant, view)); });
    release_operand(group, 1, *this);
  }

  void run(const Launch& launch) const override {
    const auto* input = input_.fetch<std::byte>(launch);
    machine().share(plan_.blocks * plan_.panels, [&](Items& items, int thread) {
      int64_t transformed = -1;
      while (const auto item = items.next()) {
        const Span tiles = part_of(plan_.tiles, plan_.blocks, *item / plan_.panels);
        if (std::exchange(transformed, tiles.first) != tiles.first) transform_inputs(launch, thread, input, tiles);
        const int64_t column = *item % plan_.panels * plan_.width;
        multiply_points(launch, thread, tiles.count, column);
        transform_sums(launch, thread, tiles, column);
      }
    });
  }

 private:
  int64_t panel_columns(int64_t column) const { return std::min(plan_.width, conv_.outputs - column); }

  // To [panel, point, channel, column].
  Tensor transform_filters(Tensor filters) const {
    const int64_t channels = conv_.channels;
    const auto matrix = filter_transform(plan_.size);
    std::array<const void*, kMostPoints> rows{};
    for (size_t point = 0; point < matrix.size(); ++point) rows[point] = matrix[point].data();

    Tensor result(DType::f32, {round_up(conv_.outputs, lanes_), plan_.points, channels});
    std::vector<float> taps(channels * kTaps * plan_.width);
    for (int64_t column = 0; column < conv_.outputs; column += plan_.width) {
      const int64_t width = round_up(panel_columns(column), lanes_);
      for (int tap = 0; tap < kTaps; ++tap) {
        pack_panel({filters.data<float>() + (column * kTaps + tap) * channels, 1, kTaps * channels}, channels,
                   panel_columns(column), taps.data() + tap * width, kTaps * width);
      }
      for (int64_t c = 0; c < channels; ++c) {
        simd::multiply({.left = {.starts = rows.data(), .depth = kTaps},
                        .panel = taps.data() + c * kTaps * width,
                        .rows = plan_.points,
                        .columns = width,
                        .out = result.data<float>() + column * plan_.points * channels + c * width,
                        .out_stride = channels * width});
      }
    }
    return result;
  }

  void transform_inputs(const Launch& launch, int thread, const std::byte* input, const Span& tiles) const {
    const ImageStrides strides(input_.strides());
    const int side = plan_.size + 2;
    const int64_t bytes = input_.element_bytes();
    const void* zeros = zeros_.data();
    std::array<const void*, kMostPoints> pixels;
    for (int64_t i = 0; i < tiles.count; ++i) {
      const int64_t line = (tiles.first + i) / plan_.across;
      const int64_t top = line % plan_.down * plan_.size - conv_.y.pad;
      const int64_t left = (tiles.first + i) % plan_.across * plan_.size - conv_.x.pad;
      const std::byte* image = input + line / plan_.down * strides.image * bytes;
      const void** pixel = pixels.data();
      for (int64_t y = top; y < top + side; ++y) {
        for (int64_t x = left; x < left + side; ++x) {
          const bool is_inside = y >= 0 && y < conv_.y.in && x >= 0 && x < conv_.x.in;
          *pixel++ = is_inside ? image + (y * strides.row + x * strides.pixel) * bytes : zeros;
        }
      }
      float* points = inputs_.in(launch, thread) + i * conv_.channels;
      simd::winograd_input(plan_.size, input_.dtype(), pixels.data(), conv_.channels, points, input_stride_);
      table_.in<const void*>(launch, thread)[i] = points;
    }
  }

  void multiply_points(const Launch& launch, int thread, int64_t tiles, int64_t column) const {
    const auto* all = reinterpret_cast<const float*>(weights_.get());
    const int64_t width = round_up(panel_columns(column), lanes_);
    const int64_t panel_size = conv_.channels * width;
    const float* panel = all + column * plan_.points * conv_.channels;
    for (int64_t point = 0; point < plan_.points; ++point, panel += panel_size) {
      const bool is_last = point + 1 == plan_.points && column + plan_.width >= conv_.outputs;
      simd::multiply({.left = {table_.in<const void*>(launch, thread), 0, 1, conv_.channels, point * input_stride_},
                      .panel = panel,
                      .rows = tiles,
                      .columns = width,
                      .out = sums_.in(launch, thread) + point * sum_stride_,
                      .out_stride = plan_.width,
                      .next = {is_last ? all : panel + panel_size, panel_size * 4}});
    }
  }

  // Goes by runs of tiles that lie side by side, whose rows of pixels are the epilogue's blocks.
  void transform_sums(const Launch& launch, int thread, const Span& tiles, int64_t column) const {
    const int64_t size = plan_.size;
    for (int64_t i = 0, run = 0; i < tiles.count; i += run) {
      const int64_t line = (tiles.first + i) / plan_.across;
      const int64_t left = (tiles.first + i) % plan_.across * size;
      const int64_t top = line % plan_.down * size;
      run = std::min(tiles.count - i, plan_.across - left / size);
      const int64_t height = std::min(size, conv_.y.out - top);
      Block block{(line / plan_.down * conv_.y.out + top) * conv_.x.out + left, column,
                  std::min(run * size, conv_.x.out - left), panel_columns(column)};
      const Target target = epilogue_.open(launch, thread, block);
      for (int64_t x = 0; x < block.rows; x += size) {
        const Target part = target.shifted(x, 0);
        simd::winograd_output(
            plan_.size, {sums_.in(launch, thread) + (i + x / size) * plan_.width, sum_stride_, part.out, part.stride,
                         conv_.x.out, height, std::min(size, block.rows - x), block.columns, part.finish});
      }
      for (int64_t y = 0; y < height; ++y, block.row += conv_.x.out) {
        epilogue_.close(launch, thread, block, target.shifted(y * conv_.x.out, 0));
      }
    }
  }

  ImageConv conv_;
  TileBlocks plan_;
  int64_t lanes_;
  Operand input_;
  Epilogue epilogue_;
  std::vector<float> zeros_;
  int64_t input_stride_;
  int64_t sum_stride_;
  Region inputs_;
  Region sums_;
  Region table_;
  Memory weights_;
};

// In multiplications, for each pair of an input and an output channel. Timing a layer on its own finds its weights in
// the cache, but in a network they come from memory, and Winograd's are larger.
double estimated_cost(const ImageConv& conv, int64_t products, int64_t weights, int64_t transformed) {
  // Multiplications in the time that one arrives, as measured with AVX2 on Zen 3 and with AVX-512 on Ice Lake.
  const double for_each_weight = std::min(3.0 * simd::vector_unit().lanes, 25.6);
  constexpr double kForEachPoint = 14;
  const double transforms =
      double(transformed) * kForEachPoint * (1 / double(conv.channels) + 1 / double(conv.outputs));
  return std::max(double(products), double(weights) * for_each_weight) + transforms;
}

}  // namespace

Tactics winograd_tactics(const Group& group, const SharedMachine& machine) {
  const std::optional<ImageConv> conv = ImageConv::of(group);
  const auto suits = [](const ImageConv::Axis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!conv || !suits(conv->y) || !suits(conv->x) || conv->groups != 1 || conv->channels < simd::vector_unit().lanes ||
      !fits_f32(group.anchor_type.dtype) || constant_operand(group, 1) == nullptr) {
    return {};
  }
  const auto cost_of = [&](int size) {
    const TileBlocks plan(*conv, *machine, size);
    return estimated_cost(*conv, plan.points * plan.tiles, plan.points, plan.points * plan.tiles);
  };
  const int size = cost_of(4) < cost_of(2) ? 4 : 2;
  const double direct = estimated_cost(*conv, kTaps * group.kernel.extents[0], kTaps, 0);
  // Its products stay in f32, as the transforms would magnify the errors of bf16, which multiplies twice as fast.
  if (cost_of(size) > 0.85 * direct / (kernel_dtype(group.anchor_type.dtype) == DType::bf16 ? 2 : 1)) return {};
  return {tactic_of<WinogradStep>(formatted("winograd {}x{}", size, size), group, machine, size)};
}

}  // namespace cutaway::cpu
