// Attention from Ampere on. Each warp keeps its queries in registers, and keys and values pass through shared memory.
// For a short latency, kShares warps may take the same queries and one block of keys each.

static_assert((kTileQueries + kStages * 128) * kPitch * 2 == kSharedBytes);

extern __shared__ __align__(16) T shared[];

__device__ __forceinline__ T* key_stage(int block) { return shared + (kTileQueries + block % kStages * 128) * kPitch; }
__device__ __forceinline__ T* value_stage(int block) { return key_stage(block) + 64 * kPitch; }
__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Rows from `End` on, and the padding of the depth, become zero.
template <class Operand, int Rows, int Depth, int End>
__device__ __forceinline__ void copy_rows(T* to, const T* from, int first) {
  constexpr int kPieces = round_up(Depth, 16) / 8;
#pragma unroll
  for (int base = 0; base < Rows * kPieces; base += kThreads) {
    const unsigned piece = base + threadIdx.x;
    const int row = piece / kPieces, column = piece % kPieces * 8;
    if ((Rows * kPieces % kThreads != 0 && row >= Rows) || (End % Rows != 0 && first + row >= round_up(End, 32))) break;
    const bool present = (End % Rows == 0 || first + row < End) && (Depth % 16 == 0 || column < Depth);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(unsigned(__cvta_generic_to_shared(to + row * kPitch + column))),
                   "l"(present ? from + (first + row) * Operand::kRowPitch + column : from), "r"(present ? 16 : 0)
                 : "memory");
  }
}

using QueryRegisters = uint4[kSlabs][kPaddedDepth / 16];

template <int Count>
__device__ __forceinline__ void take_keys(Softmax& softmax, const QueryRegisters& queries, int block) {
  const int lane = threadIdx.x % 32;
  Scores<Count> scores{};
  softmax.load_masks(scores, block);
  const T* keys = key_stage(block) + (lane / 16 * 8 + lane % 8) * kPitch + lane / 8 % 2 * 8;
#pragma unroll
  for (int step = 0; step < kPaddedDepth / 16; ++step) {
#pragma unroll
    for (int sixteen = 0; sixteen < scores.kEights / 2; ++sixteen) {
      const uint4 b = load_matrices<false>(keys + sixteen * 16 * kPitch + step * 16);
#pragma unroll
      for (int slab = 0; slab < kSlabs; ++slab) {
        multiply_add<T>(scores.values[slab] + sixteen * 8, queries[slab][step], b.x, b.y);
        multiply_add<T>(scores.values[slab] + sixteen * 8 + 4, queries[slab][step], b.z, b.w);
      }
    }
  }
  softmax.weigh(scores, block);

  const T* values = value_stage(block) + lane % 16 * kPitch + lane / 16 * 8;
#pragma unroll
  for (int sixteen = 0; sixteen < scores.kEights / 2; ++sixteen) {
#pragma unroll
    for (int step = 0; step < kPaddedValueDepth / 16; ++step) {
      const uint4 b = load_matrices<true>(values + sixteen * 16 * kPitch + step * 16);
#pragma unroll
      for (int slab = 0; slab < kSlabs; ++slab) {
        multiply_add<T>(softmax.results[slab] + step * 8, scores.weights(slab, sixteen), b.x, b.y);
        multiply_add<T>(softmax.results[slab] + step * 8 + 4, scores.weights(slab, sixteen), b.z, b.w);
      }
    }
  }
}

// The first of the warps that share queries adds the others' work to its own. It passes through the keys' stages.
__device__ __forceinline__ void merge_shares(Softmax& softmax, int query_warp, int share) {
  constexpr int kVectors = 1 + kPaddedValueDepth / 8;
  static_assert(kShares == 1 || (kSlabs == 1 && kQueryWarps * kVectors * 512 <= 128 * kPitch * 2));
  const auto state_of = [&](int owner) {
    return reinterpret_cast<float4*>(key_stage(owner)) + query_warp * kVectors * 32 + threadIdx.x % 32;
  };
  float* results = softmax.results[0];
  __syncthreads();
  if (share > 0) {
    float4* state = state_of(share);
    state[0] = {softmax.highest[0], softmax.highest[1], softmax.total[0], softmax.total[1]};
#pragma unroll
    for (int i = 1; i < kVectors; ++i)
      state[i * 32] = {results[4 * i - 4], results[4 * i - 3], results[4 * i - 2], results[4 * i - 1]};
  }
  __syncthreads();
  if (share > 0) return;

  float2 top{softmax.highest[0], softmax.highest[1]};
#pragma unroll
  for (int other = 1; other < kShares; ++other)
    top = {fmaxf(top.x, state_of(other)->x), fmaxf(top.y, state_of(other)->y)};
  softmax.raise(0, top.x);
  softmax.raise(1, top.y);
#pragma unroll
  for (int other = 1; other < kShares; ++other) {
    const float4* state = state_of(other);
    const float upper = Softmax::weight_of(state->x - Softmax::base_of(top.x));
    const float lower = Softmax::weight_of(state->y - Softmax::base_of(top.y));
    softmax.total[0] += upper * state->z;
    softmax.total[1] += lower * state->w;
#pragma unroll
    for (int i = 1; i < kVectors; ++i) {
      const float4 v = state[i * 32];
      results[4 * i - 4] += upper * v.x, results[4 * i - 3] += upper * v.y;
      results[4 * i - 2] += lower * v.z, results[4 * i - 1] += lower * v.w;
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads) attention(const Buffers buffers) {
  let_next_kernel_start();
  const Tile tile = tile_of(buffers, blockIdx.x);
  const int lane = threadIdx.x % 32;
  const int query_warp = threadIdx.x / 32 % kQueryWarps;
  const int share = kShares > 1 ? threadIdx.x / 32 / kQueryWarps : 0;
  const int blocks = tile.key_blocks();
  const auto copy_block = [&](int block) {
    if (block < blocks) {
      const int head = tile.head / kHeadsPerKey;
      copy_rows<Keys, 64, kDepth, kKeys>(key_stage(block), rows_of<Keys>(buffers, tile.batch, head), block * 64);
      copy_rows<Values, 64, kValueDepth, kKeys>(value_stage(block), rows_of<Values>(buffers, tile.batch, head),
                                                block * 64);
    }
    commit_copies();
  };
  const auto wait_for_block = [] {
    asm volatile("cp.async.wait_group %0;" ::"n"(kShares > 1 ? 0 : kStages - 1) : "memory");
    __syncthreads();
  };
  Softmax softmax(buffers, tile, query_warp);
  T* own_rows = shared + query_warp * 16 * kSlabs * kPitch;

  wait_for_inputs();
  copy_rows<Queries, kTileQueries, kDepth, kQueries>(shared, rows_of<Queries>(buffers, tile.batch, tile.head),
                                                     tile.first_query);
#pragma unroll
  for (int block = 0; block < kStages; ++block) copy_block(block);
  wait_for_block();
  QueryRegisters queries;
#pragma unroll
  for (int i = 0; i < kSlabs * kPaddedDepth / 16; ++i) {
    const int slab = i % kSlabs, step = i / kSlabs;
    queries[slab][step] = load_matrices<false>(own_rows + (slab * 16 + lane % 16) * kPitch + step * 16 + lane / 16 * 8);
  }

  if constexpr (kShares > 1) {
    if (softmax.has_queries() && share < min(blocks, kKeys / 64)) take_keys<64>(softmax, queries, share);
  } else {
#pragma unroll 1
    for (int block = 0; block < min(blocks, kKeys / 64); ++block) {
      if (softmax.has_queries()) take_keys<64>(softmax, queries, block);
      if constexpr (kKeyBlocks > kStages) __syncthreads();
      copy_block(kKeyBlocks > kStages ? block + kStages : kKeyBlocks);
      wait_for_block();
    }
  }
  if constexpr (kKeys % 64 != 0) {
    if (softmax.has_queries() && blocks == kKeyBlocks && share == kShares - 1)
      take_keys<kKeys % 64>(softmax, queries, kKeys / 64);
  }
  if constexpr (kShares > 1) merge_shares(softmax, query_warp, share);
  if (softmax.has_queries() && share == 0) softmax.store(buffers, tile, own_rows);
}
