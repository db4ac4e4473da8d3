// Loads, stores and the other operations that evaluate indices.
#include <atomic>
#include <cstring>

#include "backends/cpu/interpreter/operation.h"

namespace cutaway::cpu {
namespace {

constexpr int64_t kChunk = 64;  // The elements whose addresses are evaluated together.

int64_t floor_quotient(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

// The index at `count` elements of the tile, from (`row`, `column`) on, along that row or `down` that column.
void evaluate(const Index& index, const Frame& frame, int64_t row, int64_t column, int64_t count, int64_t* result,
              bool down = false) {
  using Kind = Index::Atom::Kind;
  std::fill_n(result, count, index.constant());
  for (const auto& [coefficient, atom] : index.terms()) {
    if (atom.kind == Kind::axis) {
      const int64_t step = atom.id == (down ? frame.row_axis : frame.column_axis) ? 1 : 0;
      const int64_t first = frame.origin[atom.id] + (atom.id == frame.row_axis      ? row
                                                     : atom.id == frame.column_axis ? column
                                                                                    : 0);
      for (int64_t i = 0; i < count; ++i) result[i] += coefficient * (first + i * step);
    } else if (atom.kind == Kind::position) {
      const Tile& tile = frame.values[atom.id];
      const int64_t* first = tile.row<int64_t>(row) + column * tile.step;
      const int64_t step = down ? tile.row_stride : tile.step;
      for (int64_t i = 0; i < count; ++i) result[i] += coefficient * first[i * step];
    } else {
      int64_t of[kChunk];
      evaluate(*atom.of, frame, row, column, count, of, down);
      for (int64_t i = 0; i < count; ++i) {
        const int64_t quotient = floor_quotient(of[i], atom.divisor);
        result[i] += coefficient * (atom.kind == Kind::quotient ? quotient : of[i] - quotient * atom.divisor);
      }
    }
  }
}

int64_t evaluate(const Index& index, const Frame& frame, int64_t row, int64_t column = 0) {
  int64_t result = 0;
  evaluate(index, frame, row, column, 1, &result);
  return result;
}

// Calls `visit(first row, rows, their tile in the buffer)` for each run of rows that lie evenly apart.
template <class Visit>
void for_even_rows(const Access& access, void* buffer, const Frame& frame, int64_t rows, const Visit& visit) {
  int64_t starts[kChunk];
  for (int64_t top = 0; top < rows; top += kChunk) {
    const int64_t count = std::min(kChunk, rows - top);
    evaluate(access.address.index, frame, top, 0, count, starts, /*down=*/true);
    for (int64_t first = 0, end = 0; first < count; first = end) {
      const int64_t stride = first + 1 < count ? starts[first + 1] - starts[first] : 0;
      for (end = first + 1; end < count && starts[end] - starts[end - 1] == stride;) ++end;
      visit(top + first, end - first,
            Tile{static_cast<std::byte*>(buffer) + starts[first] * access.element_bytes, stride, access.address.step,
                 access.dtype});
    }
  }
}

bool holds(const Address& guard, int64_t value) { return value >= 0 && value < guard.extent; }

struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return std::max<int64_t>(end - begin, 0); }

  // Keeps the positions i at which the guard holds, where its index is `first + i * step`.
  void narrow(const Address& guard, int64_t first, int64_t step) {
    if (holds(guard, first + begin * step) && holds(guard, first + (end - 1) * step)) return;
    if (step < 0) first = guard.extent - 1 - first;
    if (step != 0) begin = std::max(begin, -floor_quotient(first, std::abs(step)));
    end = step == 0 ? 0 : std::min(end, floor_quotient(guard.extent - 1 - first, std::abs(step)) + 1);
    if (end <= begin) *this = {};
  }
};

Tile part_of(const Tile& tile, int64_t row, int64_t column) {
  const auto bytes = static_cast<int64_t>(byte_size(tile.dtype));
  return {static_cast<std::byte*>(tile.data) + (row * tile.row_stride + column * tile.step) * bytes, tile.row_stride,
          tile.step, tile.dtype};
}

Tile element_at(const Access& access, void* buffer, int64_t position) {
  return {static_cast<std::byte*>(buffer) + position * access.element_bytes, access.address.row_stride,
          access.address.step, access.dtype};
}

void copy_element(void* to, const void* from, int64_t bytes) {
  if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else if (bytes == 2) {
    std::memcpy(to, from, 2);
  } else {
    std::memcpy(to, from, bytes);
  }
}

void fill(const Operation& operation, const Tile& part, int64_t rows, int64_t columns) {
  uint64_t bits = operation.bits;
  if (rows == 0 || columns == 0) return;
  operation.fill({.out = part, .in = {Tile{&bits, 0, 0, part.dtype}}, .rows = rows, .columns = columns});
}

void load_elements(const Operation& operation, void* buffer, const Tile& into, const Frame& frame, int64_t row,
                   int64_t column, int64_t count) {
  const Access& access = operation.access;
  bool open[kChunk];
  int64_t indices[kChunk];
  std::fill_n(open, count, true);
  for (const Address& guard : access.guards) {
    evaluate(guard.index, frame, row, column, count, indices);
    for (int64_t i = 0; i < count; ++i) open[i] &= holds(guard, indices[i]);
  }
  evaluate(access.address.index, frame, row, column, count, indices);
  alignas(8) std::byte gathered[kChunk * 8] = {};
  const int64_t bytes = access.element_bytes;
  for (int64_t i = 0; i < count; ++i) {
    if (open[i]) copy_element(gathered + i * bytes, static_cast<std::byte*>(buffer) + indices[i] * bytes, bytes);
  }
  operation.function({.out = part_of(into, row, column), .in = {Tile{gathered, 0, 1, access.dtype}}, .columns = count});
  for (int64_t i = 0; i < count; ++i) {
    if (!open[i]) fill(operation, part_of(into, row, column + i), 1, 1);
  }
}

void load_columns(const Address& address, const void* buffer, const Tile into, const Frame& frame, int64_t rows,
                  int64_t columns) {
  int64_t indices[kChunk];
  for (int64_t column = 0; column < columns; column += kChunk) {
    const int64_t count = std::min(kChunk, columns - column);
    evaluate(address.index, frame, 0, column, count, indices);
    for (int64_t row = 0; row < rows; ++row) {
      const uint32_t* from = static_cast<const uint32_t*>(buffer) + row * address.row_stride;
      uint32_t* to = into.row<uint32_t>(row) + column;
#pragma GCC unroll 8
      for (int64_t i = 0; i < count; ++i) std::memcpy(to + i, from + indices[i], sizeof(uint32_t));
    }
  }
}

int64_t rows_of(const Operation& operation, const Frame& frame) { return operation.has_rows ? frame.rows : 1; }
int64_t columns_of(const Operation& operation, const Frame& frame) { return operation.has_columns ? frame.columns : 1; }

}  // namespace

Tile locate(const Access& access, void* buffer, const Frame& frame) {
  return element_at(access, buffer, evaluate(access.address.index, frame, 0));
}

Tile run_load(const Operation& operation, const Tile& into, const Frame& frame) {
  const Access& access = operation.access;
  int32_t yes = 1;  // `inside` loads this wherever its guards hold.
  void* buffer = operation.kind == Operation::Kind::inside ? &yes : frame.inputs[access.buffer];
  const int64_t rows = rows_of(operation, frame);
  const int64_t columns = columns_of(operation, frame);

  if (access.mode == Access::Mode::by_columns) {
    load_columns(access.address, buffer, into, frame, rows, columns);
    return into;
  }
  if (access.mode == Access::Mode::by_elements) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; column += kChunk) {
        load_elements(operation, buffer, into, frame, row, column, std::min(kChunk, columns - column));
      }
    }
    return into;
  }

  if (access.mode == Access::Mode::by_rows && access.guards.empty()) {
    for_even_rows(access, buffer, frame, rows, [&](int64_t row, int64_t count, const Tile& source) {
      operation.function({.out = part_of(into, row, 0), .in = {source}, .rows = count, .columns = columns});
    });
    return into;
  }

  // In each band of rows, the guards leave a rectangle open.
  const int64_t band = access.mode == Access::Mode::by_tiles ? rows : 1;
  for (int64_t top = 0; top < rows; top += band) {
    Interval down{0, band};
    Interval across{0, columns};
    for (const Address& guard : access.guards) {
      const int64_t first = evaluate(guard.index, frame, top);
      guard.step != 0 ? across.narrow(guard, first, guard.step) : down.narrow(guard, first, guard.row_stride);
    }
    if (across.size() == 0) down = {};
    if (down.size() > 0) {
      const int64_t row = top + down.begin;
      const Tile source = element_at(access, buffer, evaluate(access.address.index, frame, row, across.begin));
      if (access.in_place && down.size() == rows && across.size() == columns) return source;
      operation.function(
          {.out = part_of(into, row, across.begin), .in = {source}, .rows = down.size(), .columns = across.size()});
      if (access.guards.empty()) continue;
      fill(operation, part_of(into, row, 0), down.size(), across.begin);
      fill(operation, part_of(into, row, across.end), down.size(), columns - across.end);
    }
    fill(operation, part_of(into, top, 0), down.begin, columns);
    fill(operation, part_of(into, top + down.end, 0), band - down.end, columns);
  }
  return into;
}

void run_store(const Operation& operation, const Frame& frame) {
  const Access& access = operation.access;
  void* buffer = frame.outputs[access.buffer];
  const Tile& value = frame.values[operation.arguments[0]];
  const int64_t rows = rows_of(operation, frame);
  const int64_t columns = columns_of(operation, frame);
  // An 8-bit float has been clamped by its cast already, unless its infinity is meant.
  if (access.mode == Access::Mode::by_tiles) {
    return operation.function(
        {.out = locate(access, buffer, frame), .in = {value}, .rows = rows, .columns = columns, .saturate = false});
  }
  if (access.mode == Access::Mode::by_rows) {
    return for_even_rows(access, buffer, frame, rows, [&](int64_t row, int64_t count, const Tile& target) {
      operation.function(
          {.out = target, .in = {part_of(value, row, 0)}, .rows = count, .columns = columns, .saturate = false});
    });
  }
  const int64_t bytes = access.element_bytes;
  int64_t indices[kChunk];
  alignas(8) std::byte converted[kChunk * 8];
  for (int64_t column = 0; column < columns; column += kChunk) {
    const int64_t count = std::min(kChunk, columns - column);
    for (int64_t row = 0; row < rows; ++row) {
      const bool shares = access.mode == Access::Mode::by_columns;
      if (row == 0 || !shares) evaluate(access.address.index, frame, row, column, count, indices);
      operation.function({.out = {converted, 0, 1, access.dtype},
                          .in = {part_of(value, row, column)},
                          .columns = count,
                          .saturate = false});
      std::byte* to = static_cast<std::byte*>(buffer) + (shares ? row * access.address.row_stride * bytes : 0);
      for (int64_t i = 0; i < count; ++i) copy_element(to + indices[i] * bytes, converted + i * bytes, bytes);
    }
  }
}

void run_index(const Operation& operation, const Tile& into, const Frame& frame) {
  const int64_t columns = columns_of(operation, frame);
  for (int64_t row = 0; row < rows_of(operation, frame); ++row) {
    for (int64_t column = 0; column < columns; column += kChunk) {
      evaluate(operation.access.address.index, frame, row, column, std::min(kChunk, columns - column),
               into.row<int64_t>(row) + column);
    }
  }
}

void run_position(const Operation& operation, const Tile& into, const Frame& frame) {
  const Tile& wanted = frame.values[operation.arguments[0]];
  for (int64_t row = 0; row < rows_of(operation, frame); ++row) {
    for (int64_t column = 0, end = columns_of(operation, frame); column < end; ++column) {
      int64_t position = wanted.row<int64_t>(row)[column * wanted.step];
      if (position < 0) position += operation.extent;
      if (position < 0 || position >= operation.extent) {
        position = 0;
        const auto is_open = [&](const Address& guard) {
          return holds(guard, evaluate(guard.index, frame, row, column));
        };
        if (std::ranges::all_of(operation.access.guards, is_open)) {
          std::atomic_ref(*frame.fault_word).store(frame.fault_code, std::memory_order_relaxed);
        }
      }
      into.row<int64_t>(row)[column] = position;
    }
  }
}

}  // namespace cutaway::cpu
