#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/interpreter/tiling.h"
#include "backends/cpu/tile.h"

namespace cutaway::cpu {

// An index, with its strides within a tile where it has them.
struct Address {
  Index index;
  int64_t row_stride = 0;
  int64_t step = 0;
  int64_t extent = 0;  // For a guard.
};

// How a load or a store meets its buffer.
struct Access {
  enum class Mode : uint8_t {
    by_tiles,     // The address has strides along both axes, and each guard along one of them;
    by_rows,      // all have strides along the columns;
    by_columns,   // a store, or a load of 32-bit elements with no guard, has a stride along the rows;
    by_elements,  // or not even that.
  };
  Mode mode = Mode::by_tiles;
  int buffer = 0;
  DType dtype = DType::f32;
  int64_t element_bytes = 4;
  Address address;
  std::vector<Address> guards;
  bool in_place = false;  // Whether a tile can be the buffer's own memory.
};

// One instruction of a kernel, or a part of one, over a whole tile.
struct Operation {
  enum class Kind : uint8_t {
    literal,   // `bits`
    anchor,    // The block that an epilogue runs on.
    index,     // The access's address, as i64.
    inside,    // Whether the access's guards hold.
    load,      // Through `function`, a conversion; `bits` where a guard fails.
    position,  // `arguments[0]`, an i64, brought within `extent`.
    map,       // `function`, a map or a conversion.
    start,     // An accumulator, full of `bits`.
    fold,      // `function` takes `arguments[0]` into the accumulator `result`.
    store,     // Through `function`, a conversion.
  };

  Kind kind = Kind::literal;
  int result = -1;
  DType dtype = DType::f32;  // Of the result's tile.
  std::vector<int> arguments;
  std::vector<int> positions;  // The values that the access reads.

  // A result has one row, or one column, where they would all be the same.
  bool has_rows = false;
  bool has_columns = false;

  TileFunction function = nullptr;
  TileFunction fill = nullptr;  // Copies within `dtype`.
  Fn fn{};
  DType declared = DType::f32;
  bool saturate = true;
  uint64_t bits = 0;
  int64_t extent = 0;
  Access access;

  int slot = 0;                // The scratch tile that holds the result.
  bool writes_output = false;  // A map that computes straight into the buffer of `access`, in place of a store.
};

struct Pass {
  bool over_domain = false;  // Whether it runs for each tile of the reduction domain, or just once.
  std::vector<Operation> operations;
};

// A kernel, ready to interpret.
struct Lowered {
  Tiling tiling;
  std::vector<Pass> passes;
  int value_count = 0;
};

// The anchor's tile is of `anchor_dtype`, if there is one.
Lowered lower(const Kernel& kernel, Tiling tiling, DType anchor_dtype);

// The state of one thread's run. All of it lies in scratch memory.
struct Frame {
  std::span<void* const> inputs;
  std::span<void* const> outputs;
  int32_t* fault_word = nullptr;
  int32_t fault_code = 0;

  int64_t* origin = nullptr;  // The tile's first position along each axis.
  Tile* values = nullptr;
  std::byte* slots = nullptr;
  int row_axis = 0;
  int column_axis = 0;
  int64_t rows = 1;
  int64_t columns = 1;
};

// access.cpp: the operations that evaluate indices. `into` is the scratch tile for the result.
Tile locate(const Access& access, void* buffer, const Frame& frame);
Tile run_load(const Operation& operation, const Tile& into, const Frame& frame);
void run_store(const Operation& operation, const Frame& frame);
void run_index(const Operation& operation, const Tile& into, const Frame& frame);
void run_position(const Operation& operation, const Tile& into, const Frame& frame);

}  // namespace cutaway::cpu
