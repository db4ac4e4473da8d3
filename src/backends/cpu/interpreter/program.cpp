#include "backends/cpu/interpreter/program.h"

#include <algorithm>

namespace cutaway::cpu {
namespace {

using Kind = Operation::Kind;

void run_map(const Operation& operation, const Tile& out, const Frame& frame) {
  TileCall call{.out = out,
                .rows = operation.has_rows ? frame.rows : 1,
                .columns = operation.has_columns ? frame.columns : 1,
                .fn = operation.fn,
                .declared = operation.declared,
                .saturate = operation.saturate};
  const std::span operands(call.in.data(), operation.arguments.size());
  for (size_t i = 0; i < operands.size(); ++i) operands[i] = frame.values[operation.arguments[i]];

  // One long row suits vectors better than many short ones.
  const auto is_flat = [&](const Tile& tile) { return tile.row_stride == tile.step * call.columns; };
  if (!operation.has_columns) {
    for (Tile& tile : operands) tile.step = operation.has_rows ? tile.row_stride : 1;
    call.out.step = 1;
    call.columns = std::exchange(call.rows, 1);
  } else if (is_flat(out) && std::ranges::all_of(operands, is_flat)) {
    call.columns *= std::exchange(call.rows, 1);
  }
  operation.function(call);
}

void run_operation(const Operation& operation, Frame& frame, void* slot) {
  const int64_t columns = operation.has_columns ? frame.columns : 1;
  Tile result{slot, operation.has_rows ? columns : 0, operation.has_columns ? 1 : 0, operation.dtype};
  const Tile constant{const_cast<uint64_t*>(&operation.bits), 0, 0, operation.dtype};
  switch (operation.kind) {
    case Kind::literal:
      result = constant;
      break;
    case Kind::index:
      run_index(operation, result, frame);
      break;
    case Kind::position:
      run_position(operation, result, frame);
      break;
    case Kind::map:
      if (operation.writes_output) result = locate(operation.access, frame.outputs[operation.access.buffer], frame);
      run_map(operation, result, frame);
      break;
    case Kind::start:
      operation.fill({.out = {slot, 0, 1, operation.dtype},
                      .in = {constant},
                      .columns = columns * (operation.has_rows ? frame.rows : 1)});
      break;
    case Kind::fold:
      return operation.function({.out = frame.values[operation.result],
                                 .in = {frame.values[operation.arguments[0]]},
                                 .rows = frame.rows,
                                 .columns = frame.columns,
                                 .fn = operation.fn,
                                 .declared = operation.declared});
    case Kind::store:
      return run_store(operation, frame);
    default:
      result = run_load(operation, result, frame);
  }
  frame.values[operation.result] = result;
}

}  // namespace

Program::Program(const Kernel& kernel) : Program(kernel, lower(kernel, choose_tiling(kernel), DType::f32)) {}

Program::Program(const Kernel& epilogue, DType anchor_dtype)
    : Program(epilogue, lower(epilogue, tiling_along(epilogue, 0, 1), anchor_dtype)) {}

Program::Program(const Kernel& kernel, Lowered lowered)
    : lowered_(std::move(lowered)),
      parallel_axes_(kernel.parallel_axes),
      work_(product(kernel.extents) * std::ssize(kernel.body)) {
  const Tiling& tiling = lowered_.tiling;
  constexpr int64_t kSkew = 320;  // Tiles that lie a multiple of 4 KiB apart would seem to the processor to overlap.
  slot_bytes_ = round_up(tiling.loops[tiling.row_axis].tile * tiling.loops[tiling.column_axis].tile * 8, 64) + kSkew;
  assign_slots();
}

// A slot is free again after its last reader, unless a later pass may read it.
void Program::assign_slots() {
  for (Pass& pass : lowered_.passes) {
    std::vector<const Operation*> last_reader(lowered_.value_count);
    for (const Operation& operation : pass.operations) {
      for (const int value : operation.arguments) last_reader[value] = &operation;
      for (const int value : operation.positions) last_reader[value] = &operation;
    }
    std::vector<int> free;
    std::vector<const Operation*> holders;
    for (Operation& operation : pass.operations) {
      const bool needs_slot = operation.kind != Kind::literal && operation.kind != Kind::anchor &&
                              operation.kind != Kind::fold && operation.kind != Kind::store && !operation.writes_output;
      if (needs_slot) {
        if (free.empty()) free.push_back(slot_count_++);
        operation.slot = free.back();
        free.pop_back();
        if (pass.over_domain) holders.push_back(&operation);
      }
      std::erase_if(holders, [&](const Operation* holder) {
        if (last_reader[holder->result] == &operation) free.push_back(holder->slot);
        return last_reader[holder->result] == &operation;
      });
    }
  }
}

size_t Program::scratch_bytes() const {
  const size_t tables = lowered_.value_count * sizeof(Tile) + lowered_.tiling.loops.size() * sizeof(int64_t);
  return slot_count_ * slot_bytes_ + round_up(static_cast<int64_t>(tables), 64);
}

int64_t Program::tile_count() const {
  int64_t count = 1;
  for (int axis = 0; axis < parallel_axes_; ++axis) count *= lowered_.tiling.loops[axis].tile_count();
  return count;
}

Frame Program::make_frame(const Launch& launch, void* scratch) const {
  Frame frame{launch.inputs, launch.outputs, launch.stream.fault_word(), launch.fault_code};
  frame.slots = static_cast<std::byte*>(scratch);
  frame.values = reinterpret_cast<Tile*>(frame.slots + slot_count_ * slot_bytes_);
  frame.origin = reinterpret_cast<int64_t*>(frame.values + lowered_.value_count);
  std::fill_n(frame.origin, lowered_.tiling.loops.size(), 0);
  frame.row_axis = lowered_.tiling.row_axis;
  frame.column_axis = lowered_.tiling.column_axis;
  return frame;
}

// Moves to the next tile along these axes. After the last it is back at the first, and returns false.
bool Program::advance(Frame& frame, int first_axis, int end_axis) const {
  for (int axis = end_axis - 1; axis >= first_axis; --axis) {
    const Loop& loop = lowered_.tiling.loops[axis];
    frame.origin[axis] += loop.size_at(frame.origin[axis]);
    if (frame.origin[axis] < loop.extent) return true;
    frame.origin[axis] = 0;
  }
  return false;
}

void Program::run_pass(const Pass& pass, Frame& frame, const Tile& anchor) const {
  for (const Operation& operation : pass.operations) {
    if (operation.kind == Kind::anchor) {
      frame.values[operation.result] = anchor;
    } else {
      run_operation(operation, frame, frame.slots + operation.slot * slot_bytes_);
    }
  }
}

void Program::run_tiles(const Launch& launch, void* scratch, int64_t first, int64_t end) const {
  const std::vector<Loop>& loops = lowered_.tiling.loops;
  const int kernel_axes = static_cast<int>(loops.size()) - 2;
  Frame frame = make_frame(launch, scratch);
  int64_t rest = first;
  for (int axis = parallel_axes_ - 1; axis >= 0; --axis) {
    frame.origin[axis] = loops[axis].start_of(rest % loops[axis].tile_count());
    rest /= loops[axis].tile_count();
  }
  for (int64_t tile = first; tile < end; ++tile, advance(frame, 0, parallel_axes_)) {
    for (const Pass& pass : lowered_.passes) {
      if (pass.over_domain && work_ == 0) continue;
      do {
        frame.rows = loops[frame.row_axis].size_at(frame.origin[frame.row_axis]);
        frame.columns = loops[frame.column_axis].size_at(frame.origin[frame.column_axis]);
        run_pass(pass, frame);
      } while (pass.over_domain && advance(frame, parallel_axes_, kernel_axes));
    }
  }
}

void Program::run_block(const Launch& launch, void* scratch, const Block& block, const Tile& anchor) const {
  Frame frame = make_frame(launch, scratch);
  const Loop& columns = lowered_.tiling.loops[1];
  Loop rows = lowered_.tiling.loops[0];
  const int64_t capacity = rows.tile * columns.tile;
  const auto bytes = static_cast<int64_t>(byte_size(anchor.dtype));
  for (int64_t column = 0; column < block.columns; column += frame.columns) {
    frame.origin[1] = block.column + column;
    frame.columns = std::min(block.columns - column, columns.size_at(frame.origin[1]));
    rows.tile = capacity / frame.columns;
    for (int64_t row = 0; row < block.rows; row += frame.rows) {
      frame.origin[0] = block.row + row;
      frame.rows = std::min(block.rows - row, rows.size_at(frame.origin[0]));
      Tile part = anchor;
      part.data = static_cast<std::byte*>(anchor.data) + (row * anchor.row_stride + column) * bytes;
      run_pass(lowered_.passes[0], frame, part);
    }
  }
}

}  // namespace cutaway::cpu
