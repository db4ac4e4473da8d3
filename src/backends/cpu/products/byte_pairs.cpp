// Products of u8 by constant i8, for processors without VNNI. A block of rows is prepared once, for all the panels.
#include "backends/cpu/simd/byte_pairs.h"
#include "backends/cpu/operand.h"
#include "backends/cpu/products/blocking.h"
#include "backends/cpu/products/panels.h"
#include "backends/cpu/products/requantise.h"
#include "backends/cpu/products/rows.h"
#include "backends/cpu/tactics.h"

namespace cutaway::cpu {
namespace {

using simd::kQuad;

Products with_copied_rows(Products products) {
  products.row_footprint = 2 * products.depth;
  return products;
}

class BytePairsStep final : public CpuStep {
 public:
  BytePairsStep(const Group& group, const SharedMachine& machine, WeightStore& weights)
      : CpuStep(machine),
        products_(group),
        lanes_(simd::vector_unit().lanes),
        width_(simd::widest_pair_panel()),
        depth_(round_up(products_.depth, simd::kRun)),
        left_(group.operands[0], Layout::unit_step, *this, DType::u8),
        rows_(group, left_.strides(), 1),
        blocking_(with_copied_rows(products_), *machine, 4 * lanes_, 1, 1, simd::kPairTileRows),
        requantiser_(group, *this),
        zeros_(rows_.padding_elements()),
        table_(reserve_for_each_thread(rows_.scratch_bytes(blocking_.most_rows()))),
        bytes_(reserve_for_each_thread(blocking_.most_rows() * depth_ + lanes_ * kQuad)),
        odd_bytes_(reserve_for_each_thread(bytes_.stride)),
        outliers_(
            reserve_for_each_thread(bytes_.stride / kQuad / simd::kFewestQuadsForEachOutlier * sizeof(simd::Outlier))),
        sums_(reserve_for_each_thread(kRowsAtOnce * 4 * lanes_ * sizeof(int32_t))) {
    const Tensor& constant = *constant_operand(group, 1);
    const View& view = group.operands[1];
    const std::string layout = formatted("{} whole quads in {}/{} from {}", products_.is_conv ? products_.count : 0,
                                         width_, lanes_, layout_key(view));
    packed_ = weights.packed(constant, layout, [&] { return pack(dense_elements(constant, view)); });
    release_operand(group, 1, *this);
  }

  void run(const Launch& launch) const override {
    const auto* left = left_.fetch<uint8_t>(launch);
    machine().share(blocking_.count(), [&](Items& items, int thread) {
      simd::PairRows rows{bytes_.in<uint8_t>(launch, thread), odd_bytes_.in<uint8_t>(launch, thread),
                          outliers_.in<simd::Outlier>(launch, thread), depth_, products_.columns};
      std::pair<int64_t, int64_t> prepared{-1, -1};
      while (const auto index = items.next()) {
        const auto [product, block, columns] = blocking_[*index];
        if (const std::pair wanted{product, block.row}; std::exchange(prepared, wanted) != wanted) {
          simd::RowTable table = rows_.find(left, zeros_.data(), block.row, block.rows, table_.in(launch, thread));
          table.offset = product * table.depth;
          rows.limits = limits_in(packed_.get(), product);
          simd::prepare_pairs(table, block.rows, rows);
        }
        for (int64_t column = 0; column < block.columns; column += 4 * lanes_) {
          run_panels(launch, thread, rows, panel_offset(product, columns.first + column),
                     {block.row, block.column + column, block.rows, std::min(4 * lanes_, block.columns - column)});
        }
      }
    });
  }

 private:
  static constexpr int64_t kRowsAtOnce = 72;  // Their sums stay in the first-level cache.

  int64_t panel_offset(int64_t product, int64_t column) const {
    return (product * round_up(products_.columns, lanes_) + column) * depth_;
  }

  // They follow all the panels.
  int64_t limits_offset(int64_t product) const {
    return panel_offset(products_.count, 0) + product * 2 * (depth_ + lanes_ * kQuad);
  }

  simd::Limits limits_in(std::byte* packed, int64_t product) const {
    std::byte* first = packed + limits_offset(product);
    return {reinterpret_cast<int32_t*>(first), reinterpret_cast<int16_t*>(first + depth_ + lanes_ * kQuad)};
  }

  Tensor pack(const Tensor& weights) const {
    Tensor panels = Tensor::filled(DType::i8, {limits_offset(products_.count)}, 0);
    const int64_t depth_stride = products_.is_conv ? 1 : products_.columns;
    const int64_t column_stride = products_.is_conv ? products_.depth : 1;
    for (int64_t product = 0; product < products_.count; ++product) {
      for (int64_t column = 0; column < products_.columns; column += width_) {
        const int64_t columns = std::min(width_, products_.columns - column);
        const int64_t quad_bytes = round_up(columns, lanes_) * kQuad;
        const int8_t* from = weights.data<int8_t>() + (product * products_.columns + column) * column_stride;
        int8_t* panel = panels.data<int8_t>() + panel_offset(product, column);
        for (int64_t k = 0, depth = products_.depth; k < depth; ++k, from += depth_stride) {
          int8_t* to = panel + k / kQuad * quad_bytes + k % kQuad;
          for (int64_t c = 0; c < columns; ++c) to[c * kQuad] = from[c * column_stride];
        }
      }
      simd::find_limits(panels.data<int8_t>() + panel_offset(product, 0), products_.columns, depth_,
                        limits_in(panels.data(), product));
    }
    return panels;
  }

  // The block is up to four vectors wide, which make one of bytes.
  void run_panels(const Launch& launch, int thread, const simd::PairRows& left, int64_t offset,
                  const Block& block) const {
    const auto* panels = reinterpret_cast<const int8_t*>(packed_.get()) + offset;
    const int64_t bytes = round_up(block.columns, lanes_) * depth_;
    const int64_t following =
        blocking_.streams_rows() ? 0 : std::min(bytes, panel_offset(products_.count, 0) - offset - bytes);
    const int64_t parts = divide_up(block.rows, kRowsAtOnce);
    const int64_t share = following / parts;
    auto* sums = sums_.in<int32_t>(launch, thread);
    for (int64_t part = 0; part < parts; ++part) {
      const Span rows = part_of(block.rows, parts, part, simd::kPairTileRows);
      simd::multiply_pairs(
          {&left, rows.first, rows.count, panels, block.columns, sums, {panels + bytes + part * share, share}});
      requantiser_.run(launch, thread, {block.row + rows.first, block.column, rows.count, block.columns},
                       {sums, 4 * lanes_, 1, DType::i32});
    }
  }

  Products products_;
  int64_t lanes_;
  int64_t width_;
  int64_t depth_;  // Padded. What lies past the end of a row meets weights of zero.
  Operand left_;
  RowFinder rows_;
  Blocking blocking_;
  Requantiser requantiser_;
  std::vector<uint8_t> zeros_;
  Region table_;
  Region bytes_;
  Region odd_bytes_;
  Region outliers_;
  Region sums_;
  Memory packed_;
};

}  // namespace

Tactic byte_pairs_tactic(const Group& group, const SharedMachine& machine) {
  return tactic_of<BytePairsStep>("int8 gemm", group, machine);
}

}  // namespace cutaway::cpu
