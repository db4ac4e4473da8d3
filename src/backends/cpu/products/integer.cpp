// Products of u8 by constant i8.
#include "backends/cpu/operand.h"
#include "backends/cpu/products/blocking.h"
#include "backends/cpu/products/image.h"
#include "backends/cpu/products/panels.h"
#include "backends/cpu/products/requantise.h"
#include "backends/cpu/products/rows.h"
#include "backends/cpu/simd/amx.h"
#include "backends/cpu/tactics.h"

namespace cutaway::cpu {
namespace {

using simd::kQuad;

enum class Unit : uint8_t { vnni, amx };

template <Unit kUnit>
class IntegerGemmStep final : public CpuStep {
 public:
  IntegerGemmStep(const Group& group, const SharedMachine& machine, WeightStore& weights)
      : CpuStep(machine),
        products_(group),
        lanes_(simd::vector_unit().lanes),
        width_(std::min(best_panel_width(products_.columns), simd::widest_byte_panel())),
        left_(group.operands[0], Layout::unit_step, *this, DType::u8),
        rows_(group, left_.strides(), 1),
        padded_depth_(rows_.segments() * round_up(rows_.depth(), kQuad)),
        blocking_(as_cached(products_), *machine, width_, 1, 1, kTileRows),
        requantiser_(group, *this),
        zeros_(rows_.padding_elements()),
        table_(reserve_for_each_thread(rows_.scratch_bytes(blocking_.most_rows()))),
        sums_(reserve_for_each_thread(kRowsAtOnce * simd::widest_byte_panel() * sizeof(int32_t))) {
    if constexpr (kUnit == Unit::amx) gathered_ = reserve_for_each_thread(blocking_.most_rows() * gathered_stride());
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
      int64_t gathered_product = -1;
      while (const auto index = items.next()) {
        const auto [product, block, columns] = blocking_[*index];
        if (std::exchange(table_row, block.row) != block.row) {
          table = rows_.find(left, zeros_.data(), block.row, block.rows, table_.in(launch, thread));
          gathered_product = -1;
        }
        table.offset = product * table.depth;
        if (kUnit == Unit::amx && std::exchange(gathered_product, product) != product) {
          simd::gather_rows(table, block.rows, gathered(launch, thread, 0));
        }
        for (int64_t column = 0; column < block.columns; column += width_) {
          run_panel(launch, thread, table, panel_offset(product, columns.first + column),
                    {block.row, block.column + column, block.rows, std::min(width_, block.columns - column)});
        }
      }
    });
  }

 private:
  static constexpr int64_t kTileRows = kUnit == Unit::amx ? simd::kAmxRows : 6;
  static constexpr int64_t kRowsAtOnce = kUnit == Unit::amx ? 64 : 72;  // Their sums stay in the first-level cache.

  // Once they are gathered, patches no longer overlap.
  static Products as_cached(Products products) {
    if (kUnit == Unit::amx) products.row_footprint = products.depth;
    return products;
  }

  int64_t gathered_depth() const { return round_up(padded_depth_, simd::kAmxDepth); }

  // An odd number of cache lines, so that a tile's rows fall in different sets.
  int64_t gathered_stride() const { return gathered_depth() | 64; }

  simd::EvenRows gathered(const Launch& launch, int thread, int64_t row) const {
    return {gathered_.in<uint8_t>(launch, thread) + row * gathered_stride(), gathered_depth(), gathered_stride()};
  }

  int64_t panel_offset(int64_t product, int64_t column) const {
    return (product * round_up(products_.columns, lanes_) + column) * padded_depth_;
  }

  Tensor pack(const Tensor& weights) const {
    Tensor panels = Tensor::filled(DType::i8, {panel_offset(products_.count, 0) + simd::kAmxDepth * width_}, 0);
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
    if (const auto rescaling = kUnit == Unit::vnni ? requantiser_.in_registers(launch, block) : std::nullopt) {
      return simd::multiply_bytes(
          {table, panel, block.rows, block.columns, nullptr, {panel + bytes, following}, &*rescaling});
    }
    const int64_t parts = divide_up(block.rows, kRowsAtOnce);
    auto* sums = sums_.in<int32_t>(launch, thread);
    for (int64_t part = 0; part < parts; ++part) {
      const Span rows = part_of(block.rows, parts, part, kTileRows);
      const int64_t share = following / parts;
      const simd::Prefetch next{panel + bytes + part * share, share};
      const simd::ByteMultiplication job{table, panel, rows.count, block.columns, sums, next};
      kUnit == Unit::amx ? simd::multiply_by_amx(gathered(launch, thread, rows.first), job) : simd::multiply_bytes(job);
      requantiser_.run(launch, thread, {block.row + rows.first, block.column, rows.count, block.columns},
                       {sums, simd::widest_byte_panel(), 1, DType::i32});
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
  Region gathered_;
  Memory packed_;
};

}  // namespace

Tactics integer_tactics(const Group& group, const SharedMachine& machine, bool with_vnni) {
  if (constant_operand(group, 1) == nullptr) return {};
  const Products products(group);
  if (const std::optional<ImageConv> conv = ImageConv::of(group); conv && conv->is_depthwise()) {
    return {integer_depthwise_tactic(group, machine, with_vnni)};
  }
  if (RowFinder(group, group.operands[0].strides, 1).depth() < kQuad || (products.count > 1 && !products.is_conv)) {
    return {};
  }
  if (!with_vnni) return {byte_pairs_tactic(group, machine)};
  Tactics tactics{tactic_of<IntegerGemmStep<Unit::vnni>>("int8 gemm", group, machine)};
  if (products.depth >= simd::kAmxDepth && products.rows >= 8 && simd::has_amx()) {
    tactics.insert(tactics.begin(), tactic_of<IntegerGemmStep<Unit::amx>>("int8 gemm on amx", group, machine));
  }
  return tactics;
}

}  // namespace cutaway::cpu
