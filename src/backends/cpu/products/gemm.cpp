// Matrix products and direct convolutions. The left operand is read where it lies, and the right one from panels.
#include "backends/cpu/products/gemm.h"

#include "backends/cpu/products/panels.h"
#include "backends/cpu/tactics.h"

namespace cutaway::cpu {
namespace {

class GemmStep final : public CpuStep {
 public:
  GemmStep(const Group& group, const SharedMachine& machine, WeightStore& weights)
      : CpuStep(machine),
        left_(group.operands[0], Layout::unit_step, *this),
        rows_(group, left_.strides(), sizeof(float)),
        gemm_(group, rows_, *this, weights),
        blocking_(gemm_.products(), *machine, gemm_.panel_width(), sizeof(float), gemm_.slice_count()),
        epilogue_(group, *this, blocking_.most_rows() * blocking_.most_columns()),
        zeros_(rows_.padding_elements()),
        table_(reserve_for_each_thread(rows_.scratch_bytes(blocking_.most_rows()))) {}

  void run(const Launch& launch) const override {
    const float* left = left_.fetch(launch);
    const float* right = gemm_.fetch(launch);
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
        gemm_.multiply(launch, thread, {table, block.rows, columns, target, weights_are_near, ahead, product, right});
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
      width_(best_panel_width(products_.columns)),
      lanes_(simd::vector_unit().lanes),
      slices_(slices_of(rows, step.machine().cache_bytes() / 6 / (width_ * 4))),
      right_sizes_(group.operands[1].sizes),
      result_sizes_(to_ints(group.anchor_type.shape)) {
  const View& right = group.operands[1];
  const Tensor* constant = constant_operand(group, 1);
  if (constant != nullptr && (products_.is_conv || products_.count == 1)) {
    const std::string layout = formatted("{} panels of {}/{} from {}", products_.is_conv ? products_.count : 0, width_,
                                         lanes_, layout_key(right));
    packed_ = weights.packed(*constant, layout, [&] { return pack(*constant, right); });
    release_operand(group, 1, step);
    return;
  }
  right_.emplace(right, products_.is_conv ? Layout::dense : Layout::any, step);
  int64_t deepest = 0;
  for (const Slice& slice : slices_) deepest = std::max(deepest, slice.segments * slice.depth);
  panel_ = step.reserve_for_each_thread(deepest * width_ * sizeof(float));
}

std::vector<Gemm::Slice> Gemm::slices_of(const RowFinder& rows, int64_t most) {
  std::vector<Slice> slices;
  if (rows.depth() <= most) {
    const int64_t parts = divide_up(rows.segments(), most / rows.depth());
    for (int64_t part = 0; part < parts; ++part) {
      const Span span = part_of(rows.segments(), parts, part);
      slices.push_back({span.first * rows.depth(), span.count, rows.depth()});
    }
    return slices;
  }
  const int64_t parts = divide_up(rows.depth(), most);
  for (int64_t segment = 0; segment < rows.segments(); ++segment) {
    for (int64_t part = 0; part < parts; ++part) {
      const Span span = part_of(rows.depth(), parts, part, 16);
      slices.push_back({segment * rows.depth() + span.first, 1, span.count});
    }
  }
  return slices;
}

// The right operand of one product, from (`depth`, `column`) on. Filters must be dense.
Tile Gemm::matrix(const float* data, const Ints& strides, int64_t product, int64_t depth, int64_t column) const {
  auto* first = const_cast<float*>(data);
  if (products_.is_conv) {
    return {first + (product * products_.columns + column) * products_.depth + depth, 1, products_.depth};
  }
  const int64_t rank = std::ssize(right_sizes_);
  for (int64_t axis = rank - 3, rest = product; axis >= 0; --axis) {
    const int64_t extent = result_sizes_[axis + std::ssize(result_sizes_) - rank];
    if (right_sizes_[axis] > 1) first += rest % extent * strides[axis];
    rest /= extent;
  }
  return {first + depth * strides[rank - 2] + column * strides[rank - 1], strides[rank - 2], strides[rank - 1]};
}

int64_t Gemm::panel_offset(int64_t product, int64_t column, int64_t depth) const {
  return (product * padded(products_.columns) + column) * products_.depth + depth * padded(panel_columns(column));
}

Tensor Gemm::pack(const Tensor& constant, const View& view) const {
  const bool in_place = view.dtype == DType::f32 && !products_.is_conv;
  const Tensor source = in_place ? constant : dense_floats(constant, view);
  const float* data = source.data<float>() + (in_place ? view.offset : 0);
  const Ints strides = in_place ? view.strides : dense_strides(view.sizes);
  Tensor panels(DType::f32, {products_.count, padded(products_.columns), products_.depth});
  for (int64_t product = 0; product < products_.count; ++product) {
    for (int64_t column = 0; column < products_.columns; column += width_) {
      pack_panel(matrix(data, strides, product, 0, column), products_.depth, panel_columns(column),
                 panels.data<float>() + panel_offset(product, column, 0), padded(panel_columns(column)));
    }
  }
  return panels;
}

simd::Prefetch Gemm::packed_part(int64_t product, int64_t column, const Slice& slice) const {
  return {reinterpret_cast<const float*>(packed_.get()) + panel_offset(product, column, slice.first),
          slice.segments * slice.depth * padded(panel_columns(column)) * 4};
}

simd::Prefetch Gemm::first_panel(int64_t product, int64_t column) const {
  return right_ ? simd::Prefetch{} : packed_part(product, column, slices_[0]);
}

simd::Prefetch Gemm::rows_after(const simd::RowTable& table, int64_t rows) const {
  const auto* last = static_cast<const float*>(table.starts[(table.segments - 1) * table.stride + rows - 1]);
  return {last + table.depth, rows * products_.row_footprint * 4};
}

void Gemm::multiply(const Launch& launch, int thread, const Job& job) const {
  const simd::RowTable& table = job.left;
  const int64_t first_channel = products_.is_conv ? job.product * table.depth : 0;
  const int64_t end = job.columns.first + job.columns.count;
  for (const Slice& slice : slices_) {
    const bool is_last = &slice == &slices_.back();
    for (int64_t column = job.columns.first; column < end; column += width_) {
      const Target target = job.target.shifted(0, column - job.columns.first);
      simd::Multiplication part{
          .left = {table.starts + slice.first / table.depth * table.stride, table.stride, slice.segments, slice.depth,
                   first_channel + slice.first % table.depth, table.padding},
          .rows = job.rows,
          .columns = panel_columns(column),
          .out = target.out,
          .out_stride = target.stride,
          .continues = slice.first > 0,
          .sums_in_pieces = products_.rows == 1,
          .finish = is_last ? target.finish : simd::Finish{.bias = target.finish.bias}};
      if (right_) {
        pack_panel(matrix(job.right, right_->strides(), job.product, slice.first, column), slice.segments * slice.depth,
                   part.columns, panel_.in(launch, thread), padded(part.columns));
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
      simd::multiply(part);
    }
  }
}

Tactics gemm_tactics(const Group& group, const SharedMachine& machine) {
  if (!fits_f32(group.anchor_type.dtype)) return {};
  return {tactic_of<GemmStep>("gemm", group, machine)};
}

}  // namespace cutaway::cpu
