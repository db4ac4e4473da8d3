// Products of u8 by constant i8.
#include "backends/cpu/operand.h"
#include "backends/cpu/products/blocking.h"
#include "backends/cpu/products/depthwise.h"
#include "backends/cpu/products/requantise.h"
#include "backends/cpu/products/rows.h"
#include "backends/cpu/simd/tiles.h"
#include "backends/cpu/tactics.h"

namespace cutaway::cpu {
namespace {

using simd::kQuad;

class IntegerGemmStep final : public CpuStep {
 public:
  IntegerGemmStep(const Group& group, const SharedMachine& machine, WeightStore& weights)
      : CpuStep(machine),
        products_(group),
        lanes_(simd::vector_unit().lanes),
        width_(simd::widest_byte_panel()),
        left_(group.operands[0], Layout::unit_step, *this, DType::u8),
        rows_(group, left_.strides(), 1),
        padded_depth_(rows_.segments() * round_up(rows_.depth(), kQuad)),
        blocking_(products_, *machine, width_, 1, 1),
        requantiser_(group, *this, DType::i32),
        zeros_(rows_.padding_elements()),
        table_(reserve_for_each_thread(rows_.scratch_bytes(blocking_.most_rows()))),
        sums_(reserve_for_each_thread(kRowsAtOnce * width_ * sizeof(int32_t))) {
    const Tensor& constant = *constant_operand(group, 1);
    const View& view = group.operands[1];
    const std::string layout = formatted("{} quads of {} in {}/{} from {}", products_.is_conv ? products_.count : 0,
                                         rows_.depth(), width_, lanes_, layout_key(view));
    packed_ =
        weights.packed(constant, layout, [&] { return pack(constant.strided(view.offset, view.sizes, view.strides)); });
    release_operand(group, 1, *this);
  }

  void run(const Launch& launch) const override {
    const auto* left = left_.fetch<uint8_t>(launch);
    machine().share(blocking_.count(), [&](Items& items, int thread) {
      simd::RowTable table;
      int64_t table_row = -1;
      while (const auto index = items.next()) {
        const auto [product, block, columns] = blocking_[*index];
        if (std::exchange(table_row, block.row) != block.row) {
          table = rows_.find(left, zeros_.data(), block.row, block.rows, table_.in(launch, thread));
        }
        table.offset = product * table.depth;
        for (int64_t column = 0; column < block.columns; column += width_) {
          run_panel(launch, thread, table, panel_offset(product, columns.first + column),
                    {block.row, block.column + column, block.rows, std::min(width_, block.columns - column)});
        }
      }
    });
  }

 private:
  static constexpr int64_t kRowsAtOnce = 36;  // Their sums stay in the first-level cache.

  int64_t panel_offset(int64_t product, int64_t column) const {
    return (product * round_up(products_.columns, lanes_) + column) * padded_depth_;
  }

  Tensor pack(const Tensor& weights) const {
    Tensor panels = Tensor::filled(DType::i8, {panel_offset(products_.count, 0)}, 0);
    const int64_t depth = rows_.depth();
    const int64_t depth_stride = products_.is_conv ? 1 : products_.columns;
    const int64_t column_stride = products_.is_conv ? products_.depth : 1;
    for (int64_t product = 0; product < products_.count; ++product) {
      for (int64_t column = 0; column < products_.columns; column += width_) {
        const int64_t columns = std::min(width_, products_.columns - column);
        const int8_t* from = weights.data<int8_t>() + (product * products_.columns + column) * column_stride;
        for (int64_t k = 0; k < products_.depth; ++k) {
          const int64_t quad = k / depth * divide_up(depth, kQuad) + k % depth / kQuad;
          const int64_t quad_start = std::min(k % depth / kQuad * kQuad, depth - kQuad);
          int8_t* to = panels.data<int8_t>() + panel_offset(product, column) +
                       quad * round_up(columns, lanes_) * kQuad + k % depth - quad_start;
          for (int64_t c = 0; c < columns; ++c) to[c * kQuad] = from[k * depth_stride + c * column_stride];
        }
      }
    }
    return panels;
  }

  void run_panel(const Launch& launch, int thread, simd::RowTable table, int64_t offset, const Block& block) const {
    const auto* panel = reinterpret_cast<const int8_t*>(packed_.get()) + offset;
    const int64_t bytes = round_up(block.columns, lanes_) * padded_depth_;
    const int64_t following = std::min(bytes, panel_offset(products_.count, 0) - offset - bytes);
    const int64_t parts = divide_up(block.rows, kRowsAtOnce);
    auto* sums = sums_.in<int32_t>(launch, thread);
    for (int64_t part = 0; part < parts; ++part) {
      const Span rows = part_of(block.rows, parts, part, 6);
      const int64_t share = following / parts;
      simd::multiply_bytes(
          {table, panel, rows.count, block.columns, sums, width_, {panel + bytes + part * share, share}});
      requantiser_.run(launch, thread, {block.row + rows.first, block.column, rows.count, block.columns},
                       {sums, width_, 1, DType::i32});
      table.starts += rows.count;
    }
  }

  Products products_;
  int64_t lanes_;
  int64_t width_;
  Operand left_;
  RowFinder rows_;
  int64_t padded_depth_;
  Blocking blocking_;
  Requantiser requantiser_;
  std::vector<uint8_t> zeros_;
  Region table_;
  Region sums_;
  Memory packed_;
};

// Sums this short are exact in f32, so the rows are widened for the float kernel, each of them once.
class IntegerDepthwiseStep final : public CpuStep {
 public:
  IntegerDepthwiseStep(const Group& group, const SharedMachine& machine, WeightStore& weights)
      : CpuStep(machine),
        depthwise_(group, *this, weights),
        ring_(depthwise_.sizes(), *this),
        input_(group.operands[0], Layout::unit_step, *this, DType::u8),
        requantiser_(group, *this, DType::f32),
        sums_(reserve_for_each_thread((depthwise_.sizes().x.out + 1) * depthwise_.sizes().channels * sizeof(float))),
        widen_(simd::find_conversion(DType::u8, DType::f32)) {}

  void run(const Launch& launch) const override {
    const ImageConv& conv = depthwise_.sizes();
    const ImageStrides strides(input_.strides());
    auto* input = const_cast<uint8_t*>(input_.fetch<uint8_t>(launch));
    machine().share(conv.batch * conv.y.out, [&](Items& lines, int thread) {
      RowRing::Reader reader(ring_, launch, thread);
      float* sums = sums_.in(launch, thread);
      while (const auto line = lines.next()) {
        const int64_t image = *line / conv.y.out;
        const auto widen = [&](Span rows, float* to) {
          for (int64_t y = rows.first; y < rows.first + rows.count; ++y, to += conv.x.in * conv.channels) {
            const Tile from{input + image * strides.image + y * strides.row, strides.pixel, 1, DType::u8};
            widen_({{to, conv.channels}, {from}, conv.x.in, conv.channels});
          }
        };
        reader.prepare(image, *line % conv.y.out, widen);
        depthwise_.run_row(*line % conv.y.out, reader, conv.channels, {sums, conv.channels});
        requantiser_.run(launch, thread, {*line * conv.x.out, 0, conv.x.out, conv.channels}, {sums, conv.channels});
      }
    });
  }

 private:
  Depthwise depthwise_;
  RowRing ring_;
  Operand input_;
  Requantiser requantiser_;
  Region sums_;
  TileFunction widen_;
};

}  // namespace

Tactics integer_tactics(const Group& group, const SharedMachine& machine) {
  if (constant_operand(group, 1) == nullptr) return {};
  const Products products(group);
  constexpr int64_t kLongestExactSum = (1 << 24) / (255 * 128);
  if (Depthwise::suits(group) && products.depth <= kLongestExactSum) {
    return {tactic_of<IntegerDepthwiseStep>("int8 depthwise", group, machine)};
  }
  if (RowFinder(group, group.operands[0].strides, 1).depth() < kQuad || (products.count > 1 && !products.is_conv)) {
    return {};
  }
  return {tactic_of<IntegerGemmStep>("int8 gemm", group, machine)};
}

}  // namespace cutaway::cpu
