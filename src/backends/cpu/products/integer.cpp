// Products of u8 by constant i8.
#include "backends/cpu/operand.h"
#include "backends/cpu/products/blocking.h"
#include "backends/cpu/products/image.h"
#include "backends/cpu/products/panels.h"
#include "backends/cpu/products/requantise.h"
#include "backends/cpu/products/rows.h"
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
        requantiser_(group, *this),
        zeros_(rows_.padding_elements()),
        table_(reserve_for_each_thread(rows_.scratch_bytes(blocking_.most_rows()))),
        sums_(reserve_for_each_thread(kRowsAtOnce * width_ * sizeof(int32_t))) {
    const Tensor& constant = *constant_operand(group, 1);
    const View& view = group.operands[1];
    const std::string layout = formatted("{} quads of {} in {}/{} from {}", products_.is_conv ? products_.count : 0,
                                         rows_.depth(), width_, lanes_, layout_key(view));
    packed_ = weights.packed(constant, layout, [&] { return pack(dense_elements(constant, view)); });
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
  static constexpr int64_t kRowsAtOnce = 72;  // Their sums stay in the first-level cache.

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
      simd::multiply_bytes({table, panel, rows.count, block.columns, sums, {panel + bytes + part * share, share}});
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

class IntegerDepthwiseStep final : public CpuStep {
 public:
  IntegerDepthwiseStep(const Group& group, const SharedMachine& machine, WeightStore& weights, bool with_vnni)
      : CpuStep(machine),
        conv_(*ImageConv::of(group)),
        input_(group.operands[0], Layout::unit_step, *this, DType::u8),
        lanes_(simd::vector_unit().lanes),
        taps_at_once_(with_vnni ? kQuad : 2),
        steps_(divide_up(conv_.y.taps * conv_.x.taps, taps_at_once_)),
        padded_channels_(round_up(conv_.channels, 4 * lanes_)),
        together_(pixels_in_four_vectors()),
        sum_stride_(padded_channels_ / together_),
        most_pixels_(std::max<int64_t>(kSumsAtOnce / sum_stride_, 1)),
        zeros_(most_pixels_ * conv_.x.stride * ImageStrides(input_.strides()).pixel + conv_.channels),
        requantiser_(group, *this),
        taps_(reserve_for_each_thread(steps_ * taps_at_once_ * sizeof(void*))),
        sums_(reserve_for_each_thread((most_pixels_ * sum_stride_ + padded_channels_) * sizeof(int32_t))) {
    const Tensor& constant = *constant_operand(group, 1);
    const View& view = group.operands[1];
    packed_ = weights.packed(constant,
                             formatted("{} taps in {}/{} from {}", taps_at_once_, together_, lanes_, layout_key(view)),
                             [&] { return pack(dense_elements(constant, view)); });
    release_operand(group, 1, *this);
  }

  void run(const Launch& launch) const override {
    const auto* input = input_.fetch<uint8_t>(launch);
    machine().share(conv_.batch * conv_.y.out, [&](Items& lines, int thread) {
      auto* sums = sums_.in<int32_t>(launch, thread);
      while (const auto line = lines.next()) {
        for (int64_t x = 0; x < conv_.x.out; x += most_pixels_) {
          const int64_t pixels = std::min(most_pixels_, conv_.x.out - x);
          for (int64_t i = 0; i < pixels;) {
            i += run_alike(input, *line, {x + i, pixels - i}, taps_.in<const uint8_t*>(launch, thread),
                           sums + i * sum_stride_);
          }
          requantiser_.run(launch, thread, {*line * conv_.x.out + x, 0, pixels, conv_.channels},
                           {sums, sum_stride_, 1, DType::i32});
        }
      }
    });
  }

 private:
  static constexpr int64_t kSumsAtOnce = 5 << 10;

  // Neighbours with few channels are taken as one wider pixel.
  int64_t pixels_in_four_vectors() const {
    const bool are_adjacent = conv_.x.stride * ImageStrides(input_.strides()).pixel == conv_.channels;
    return are_adjacent && 4 * lanes_ % conv_.channels == 0 ? 4 * lanes_ / conv_.channels : 1;
  }

  Tensor pack(const Tensor& weights) const {
    Tensor packed =
        Tensor::filled(taps_at_once_ == kQuad ? DType::i8 : DType::i16, {padded_channels_, steps_, taps_at_once_}, 0);
    const int64_t taps = conv_.y.taps * conv_.x.taps;
    const int64_t width = 4 * lanes_;
    for (int64_t c = 0; c < together_ * conv_.channels; ++c) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t place =
            (c / width * steps_ + tap / taps_at_once_) * width + simd::place_of_channel(c % width, lanes_);
        packed.set(place * taps_at_once_ + tap % taps_at_once_, weights.get(c % conv_.channels * taps + tap));
      }
    }
    return packed;
  }

  // Sums the first of these pixels, and those after it whose taps meet the padding alike. Returns their number.
  int64_t run_alike(const uint8_t* input, int64_t line, Span pixels, const uint8_t** taps, int32_t* sums) const {
    const ImageStrides strides(input_.strides());
    const int64_t top = line % conv_.y.out * conv_.y.stride - conv_.y.pad;
    const int64_t left = pixels.first * conv_.x.stride - conv_.x.pad;
    const int64_t room = conv_.x.in - 1 - (left + (conv_.x.taps - 1) * conv_.x.dilation);
    const int64_t count = left < 0 || room < 0 ? 1 : std::min(pixels.count, room / conv_.x.stride + 1);
    const uint8_t* image = input + line / conv_.y.out * strides.image;
    const uint8_t** tap = taps;
    for (int64_t i = 0, y = top; i < conv_.y.taps; ++i, y += conv_.y.dilation) {
      for (int64_t j = 0, x = left; j < conv_.x.taps; ++j, x += conv_.x.dilation) {
        const bool is_inside = y >= 0 && y < conv_.y.in && x >= 0 && x < conv_.x.in;
        *tap++ = is_inside ? image + y * strides.row + x * strides.pixel : zeros_.data();
      }
    }
    std::fill(tap, taps + steps_ * taps_at_once_, tap[-1]);
    const int64_t merged = count >= together_ ? together_ : 1;
    simd::depthwise_bytes({taps, taps_at_once_, steps_, merged * conv_.x.stride * strides.pixel, packed_.get(),
                           merged * conv_.channels, count / merged, sums, merged * sum_stride_});
    return count / merged * merged;
  }

  ImageConv conv_;
  Operand input_;
  int64_t lanes_;
  int64_t taps_at_once_;
  int64_t steps_;
  int64_t padded_channels_;
  int64_t together_;
  int64_t sum_stride_;
  int64_t most_pixels_;
  std::vector<uint8_t> zeros_;
  Requantiser requantiser_;
  Region taps_;
  Region sums_;
  Memory packed_;
};

}  // namespace

Tactics integer_tactics(const Group& group, const SharedMachine& machine, bool with_vnni) {
  if (constant_operand(group, 1) == nullptr) return {};
  const Products products(group);
  if (const std::optional<ImageConv> conv = ImageConv::of(group); conv && conv->is_depthwise()) {
    return {tactic_of<IntegerDepthwiseStep>("int8 depthwise", group, machine, with_vnni)};
  }
  if (RowFinder(group, group.operands[0].strides, 1).depth() < kQuad || (products.count > 1 && !products.is_conv)) {
    return {};
  }
  return {with_vnni ? tactic_of<IntegerGemmStep>("int8 gemm", group, machine) : byte_pairs_tactic(group, machine)};
}

}  // namespace cutaway::cpu
