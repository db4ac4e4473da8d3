#pragma once

#include "backends/cpu/interpreter/operation.h"
#include "runtime/step.h"

namespace cutaway::cpu {

// Rows and columns of a product's result.
struct Block {
  int64_t row = 0;
  int64_t column = 0;
  int64_t rows = 0;
  int64_t columns = 0;
};

// Interprets a kernel a tile at a time: each operation is a vector loop, so dispatch costs little.
class Program {
 public:
  explicit Program(const Kernel& kernel);
  Program(const Kernel& epilogue, DType anchor_dtype);

  size_t scratch_bytes() const;           // For each thread, aligned to 64 bytes.
  int64_t tile_count() const;             // Over the parallel axes.
  int64_t work() const { return work_; }  // Roughly, in operations on one element.

  void run_tiles(const Launch& launch, void* scratch, int64_t first, int64_t end) const;

  // Runs an epilogue over `block`, whose part of the anchor's result is `anchor`.
  void run_block(const Launch& launch, void* scratch, const Block& block, const Tile& anchor) const;

 private:
  Program(const Kernel& kernel, Lowered lowered);

  void assign_slots();
  Frame make_frame(const Launch& launch, void* scratch) const;
  bool advance(Frame& frame, int first_axis, int end_axis) const;
  void run_pass(const Pass& pass, Frame& frame, const Tile& anchor = {}) const;

  Lowered lowered_;
  int parallel_axes_;
  int64_t work_;
  int slot_count_ = 0;
  size_t slot_bytes_ = 0;
};

}  // namespace cutaway::cpu
