// Matrix products and direct convolutions. The left operand is read where it lies, and the right one from panels.
#include "backends/cpu/products/gemm.h"

#include "backends/cpu/products/panels.h"
#include "backends/cpu/simd/tiles.h"
#include "backends/cpu/tactics.h"

namespace cutaway::cpu {
namespace {

// Whether vectors are better spent along the depth. Costs are in instructions for each row, of which adding up a
// vector's lanes takes about a dozen.
bool suits_dots(int64_t columns, const RowFinder& rows) {
  const int64_t lanes = simd::vector_unit().lanes;
  const int64_t by_dots = columns * (rows.segments() * (divide_up(rows.depth(), lanes) + 1) + 12);
  return 2 * columns <= lanes && 3 * by_dots < 2 * rows.segments() * rows.depth();
}

class GemmStep final : public CpuStep {
 public:
  GemmStep(const Group& group, const SharedMachine& machine, WeightStore& weights)
      : CpuStep(machine),
        left_(group.operands[0], Layout::unit_step, *this, kernel_dtype(group.anchor_type.dtype)),
        rows_(group, left_.strides(), left_.element_bytes()),
        gemm_(group, rows_, *this, weights),
        blocking_(gemm_.products(), *machine, gemm_.panel_width(), left_.element_bytes(), gemm_.slice_count()),
        epilogue_(group, *this, blocking_.most_rows() * blocking_.most_columns(), gemm_.dtype()),
        zeros_(rows_.padding_elements()),
        table_(reserve_for_each_thread(rows_.scratch_bytes(blocking_.most_rows()))) {}

  void run(const Launch& launch) const override {
    const void* left = left_.fetch<void>(launch);
    const void* right = gemm_.fetch(launch);
    machine().share(blocking_.count(), [&](Items& items, int thread) {
      simd::RowTable table;
      int64_t table_row = -1;
      bool has_read_weights = false;
      while (const auto index = items.next()) {
        const auto [product, block, columns] = blocking_[*index];
        if (std::exchange(table_row, block.row) != block.row) {
          table = rows_.find(left, zeros_.data(), block.row, block.rows, table_.in(launch, thread));
        }
        const Blocking::Item next = blocking_[(*index + 1) % blocking_.count()];
        const bool weights_are_near = std::exchange(has_read_weights, true) && blocking_.streams_rows() && product == 0;
        const simd::Prefetch ahead = weights_are_near ? gemm_.rows_after(table, block.rows)
                                                      : gemm_.first_panel(next.product, next.columns.first);
        const Target target = epilogue_.open(launch, thread, block);
        Gemm::Job job{table, block.rows, columns, target, weights_are_near, ahead, product, right};
        for (int64_t phase = 0, phases = rows_.phases(); phase < phases; ++phase) {
          for (int64_t row = phase; row < block.rows; row += job.rows * phases, job.left.starts += job.rows) {
            job.rows = divide_up(rows_.alike(block.row + row, block.rows - row), phases);
            job.target = target.every(phases, row);
            gemm_.multiply(launch, thread, job);
          }
        }
        epilogue_.close(launch, thread, block, target);
      }
    });
  }

 private:
  Operand left_;
  RowFinder rows_;
  Gemm gemm_;
  Blocking blocking_;
  Epilogue epilogue_;
  std::vector<float> zeros_;
  Region table_;
};

}  // namespace

Gemm::Gemm(const Group& group, const RowFinder& rows, CpuStep& step, WeightStore& weights)
    : products_(group),
      dtype_(kernel_dtype(group.anchor_type.dtype)),
      width_(best_panel_width(products_.columns)),
      lanes_(simd::vector_unit().lanes),
      segments_(rows.segments()),
      segment_depth_(rows.depth()),
      by_dots_(dtype_ == DType::f32 && suits_dots(products_.columns, rows)),
      slices_(slices_of(rows, step.machine().cache_bytes() / 6 / (width_ * int64_t(byte_size(dtype_))))),
      right_sizes_(group.operands[1].sizes),
      result_sizes_(to_ints(group.anchor_type.shape)) {
  const View& right = group.operands[1];
  const Tensor* constant = constant_operand(group, 1);
  if (constant != nullptr && (products_.is_conv || products_.count == 1)) {
    const std::string layout = formatted("{} {} panels of {}/{} by {} from {}", products_.is_conv ? products_.count : 0,
                                         dtype_, width_, lanes_, segment_depth_, layout_key(right));
    packed_ = weights.packed(*constant, layout, [&] { return pack(*constant, right); });
    release_operand(group, 1, step);
    return;
  }
  right_.emplace(right, products_.is_conv ? Layout::dense : Layout::any, step, dtype_);
  int64_t deepest = 0;
  for (const Slice& slice : slices_) deepest = std::max(deepest, slice.segments * panel_rows(dtype_, slice.depth));
  panel_ = step.reserve_for_each_thread(deepest * width_ * sizeof(float));
}

std::vector<Gemm::Slice> Gemm::slices_of(const RowFinder& rows, int64_t most) {
  std::vector<Slice> slices;
  if (rows.depth() <= most) {
    const int64_t parts = divide_up(rows.segments(), most / rows.depth());
    for (int64_t part = 0; part < parts; ++part) {
      const Span span = part_of(rows.segments(), parts, part);
      slices.push_back({span.first, 0, span.count, rows.depth()});
    }
    return slices;
  }
  const int64_t parts = divide_up(rows.depth(), most);
  for (int64_t segment = 0; segment < rows.segments(); ++segment) {
    for (int64_t part = 0; part < parts; ++part) {
      const Span span = part_of(rows.depth(), parts, part, 16);
      slices.push_back({segment, span.first, 1, span.count});
    }
  }
  return slices;
}

// The right operand of one product, from (`depth`, `column`) on. Filters must be dense.
Tile Gemm::matrix(const void* data, const Ints& strides, int64_t product, int64_t depth, int64_t column) const {
  const auto from = [&](int64_t first, int64_t row_stride, int64_t step) {
    return Tile{static_cast<std::byte*>(const_cast<void*>(data)) + first * byte_size(dtype_), row_stride, step, dtype_};
  };
  if (products_.is_conv) {
    return from((product * products_.columns + column) * products_.depth + depth, 1, products_.depth);
  }
  const int64_t rank = std::ssize(right_sizes_);
  int64_t first = depth * strides[rank - 2] + column * strides[rank - 1];
  for (int64_t axis = rank - 3, rest = product; axis >= 0; --axis) {
    const int64_t extent = result_sizes_[axis + std::ssize(result_sizes_) - rank];
    if (right_sizes_[axis] > 1) first += rest % extent * strides[axis];
    rest /= extent;
  }
  return from(first, strides[rank - 2], strides[rank - 1]);
}

// In words.
int64_t Gemm::panel_offset(int64_t product, int64_t column, const Slice& slice) const {
  const int64_t segment_rows = panel_rows(dtype_, segment_depth_);
  return (product * padded(products_.columns) + column) * segments_ * segment_rows +
         (slice.segment * segment_rows + panel_rows(dtype_, slice.first)) * padded(panel_columns(column));
}

void Gemm::pack_slice(const void* data, const Ints& strides, int64_t product, int64_t column, const Slice& slice,
                      float* panel) const {
  if (by_dots_) {
    const int64_t depth = slice.segments * slice.depth;
    const Tile part = matrix(data, strides, product, slice.segment * segment_depth_ + slice.first, column);
    return simd::find_conversion(DType::f32, DType::f32)({{panel, 1, depth}, {part}, depth, products_.columns});
  }
  const int64_t stride = padded(panel_columns(column));
  const int64_t together = dtype_ == DType::bf16 && slice.depth % 2 == 1 ? 1 : slice.segments;
  for (int64_t i = 0; i < slice.segments; i += together) {
    pack_panel(matrix(data, strides, product, (slice.segment + i) * segment_depth_ + slice.first, column),
               together * slice.depth, panel_columns(column), panel + i * panel_rows(dtype_, slice.depth) * stride,
               stride);
  }
}

Tensor Gemm::pack(const Tensor& constant, const View& view) const {
  const bool in_place = view.dtype == dtype_ && !products_.is_conv;
  const Tensor source = in_place ? constant : dense_elements(constant, view).converted(dtype_);
  const std::byte* data = source.data() + (in_place ? view.offset * byte_size(dtype_) : 0);
  const Ints strides = in_place ? view.strides : dense_strides(view.sizes);
  Tensor panels(DType::f32, {panel_offset(products_.count, 0, {})});
  for (int64_t product = 0; product < products_.count; ++product) {
    for (int64_t column = 0; column < products_.columns; column += width_) {
      for (const Slice& slice : slices_) {
        pack_slice(data, strides, product, column, slice, panels.data<float>() + panel_offset(product, column, slice));
      }
    }
  }
  return panels;
}

simd::Prefetch Gemm::packed_part(int64_t product, int64_t column, const Slice& slice) const {
  return {reinterpret_cast<const float*>(packed_.get()) + panel_offset(product, column, slice),
          slice.segments * panel_rows(dtype_, slice.depth) * padded(panel_columns(column)) * 4};
}

simd::Prefetch Gemm::first_panel(int64_t product, int64_t column) const {
  return right_ ? simd::Prefetch{} : packed_part(product, column, slices_[0]);
}

simd::Prefetch Gemm::rows_after(const simd::RowTable& table, int64_t rows) const {
  const auto* last = static_cast<const std::byte*>(table.starts[(table.segments - 1) * table.stride + rows - 1]);
  const auto bytes = static_cast<int64_t>(byte_size(dtype_));
  return {last + table.depth * bytes, rows * products_.row_footprint * bytes};
}

void Gemm::multiply(const Launch& launch, int thread, const Job& job) const {
  const simd::RowTable& table = job.left;
  const int64_t first_channel = products_.is_conv ? job.product * table.depth : 0;
  const int64_t end = job.columns.first + job.columns.count;
  for (const Slice& slice : slices_) {
    const bool is_last = &slice == &slices_.back();
    for (int64_t column = job.columns.first; column < end; column += width_) {
      const Target target = job.target.shifted(0, column - job.columns.first);
      simd::Multiplication part{.dtype = dtype_,
                                .left = {table.starts + slice.segment * table.stride, table.stride, slice.segments,
                                         slice.depth, first_channel + slice.first, table.padding},
                                .rows = job.rows,
                                .columns = panel_columns(column),
                                .out = target.out,
                                .out_stride = target.stride,
                                .continues = &slice != slices_.data(),
                                .sums_in_pieces = products_.rows == 1,
                                .finish = is_last ? target.finish : target.finish.only_bias()};
      if (right_) {
        pack_slice(job.right, right_->strides(), job.product, column, slice, panel_.in(launch, thread));
        part.panel = panel_.in(launch, thread);
      } else {
        part.panel = static_cast<const float*>(packed_part(job.product, column, slice).start);
        part.next = column + width_ < end ? packed_part(job.product, column + width_, slice)
                    : is_last             ? job.next
                                          : packed_part(job.product, job.columns.first, *(&slice + 1));
      }
      if (job.weights_are_near) {
        const int64_t share = job.next.bytes / divide_up(job.columns.count, width_);
        part.next = {static_cast<const char*>(job.next.start) + (column - job.columns.first) / width_ * share, share};
      }
      by_dots_ ? simd::multiply_by_dots(part) : simd::multiply(part);
    }
  }
}

Tactics gemm_tactics(const Group& group, const SharedMachine& machine) {
  if (!fits_f32(group.anchor_type.dtype)) return {};
  const bool is_bf16 = kernel_dtype(group.anchor_type.dtype) == DType::bf16;
  return {tactic_of<GemmStep>(is_bf16 ? "bf16 gemm" : "gemm", group, machine)};
}

}  // namespace cutaway::cpu
