#pragma once

#include <optional>

#include "backends/cuda/kernels/blueprint.h"

namespace cutaway::cuda {

// An attention that the tensor cores can take: the host's side of attention_softmax.cuh.
struct AttentionProblem {
  const Group* group = nullptr;
  int64_t batch = 0;
  int64_t queries = 0;
  int64_t heads = 0;
  int64_t depth = 0;
  int64_t keys = 0;
  int64_t value_depth = 0;

  int64_t key_blocks() const { return divide_up(keys, 64); }
  int64_t tiles(int64_t tile_queries) const { return batch * heads * divide_up(queries, tile_queries); }
  int64_t row_bytes() const { return (round_up(std::max(depth, value_depth), 16) + 8) * 2; }  // In shared memory.

  // For tiles of `query_warps` warps, each with `slabs` times 16 queries.
  SourceText define(int64_t query_warps, int64_t slabs) const;
};

std::optional<AttentionProblem> as_attention(const Group& group, const Target& target);

}  // namespace cutaway::cuda
