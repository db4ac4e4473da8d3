// Attention on the tensor cores, from Ampere on. A warp keeps 16 * kSlabs queries in registers. Keys and values pass
// through shared memory 64 at a time, and the softmax is kept as a running maximum and sum.
// `Queries`, `Keys`, `Values` and `Mask` say where the operands lie.

constexpr int round_up(int value, int multiple) { return (value + multiple - 1) / multiple * multiple; }

constexpr int kTileQueries = kThreads / 32 * 16 * kSlabs;
constexpr int kKeyBlocks = (kKeys + 63) / 64;
constexpr int kPaddedDepth = round_up(kDepth, 16);
constexpr int kPaddedValueDepth = round_up(kValueDepth, 16);
// Sixteen more bytes in a row spread eight rows over all the banks.
constexpr int kPitch = (kPaddedDepth > kPaddedValueDepth ? kPaddedDepth : kPaddedValueDepth) + 8;
static_assert((kTileQueries + kStages * 128) * kPitch * 2 == kSharedBytes);
constexpr float kLog2E = 1.44269504f;

extern __shared__ __align__(16) T shared[];

__device__ __forceinline__ float minus_infinity() { return __uint_as_float(0xff800000u); }
__device__ __forceinline__ T* key_stage(int block) { return shared + (kTileQueries + block % kStages * 128) * kPitch; }
__device__ __forceinline__ T* value_stage(int block) { return key_stage(block) + 64 * kPitch; }
__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <class Operand>
__device__ __forceinline__ auto rows_of(const Buffers& buffers, int batch, int head) {
  return static_cast<const typename Operand::Type*>(buffers.at[Operand::kBuffer]) + Operand::kOffset +
         batch * Operand::kBatchPitch + head * Operand::kHeadPitch;
}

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

template <bool Transposed>
__device__ __forceinline__ uint4 load_matrices(const T* row) {
  const unsigned address = __cvta_generic_to_shared(row);
  uint4 m;
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
                 : "r"(address));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
                 : "r"(address));
  }
  return m;
}

// One warp's part. Each thread has two rows of every slab, eight apart, and two neighbouring columns in every eight.
struct Softmax {
  uint4 queries[kSlabs][kPaddedDepth / 16];
  float results[kSlabs][kPaddedValueDepth / 2] = {};
  float highest[2 * kSlabs];
  float total[2 * kSlabs] = {};
  int first_query;
  const Mask::Type* mask;

  __device__ __forceinline__ int query_of(int row) const { return first_query + row * 8 + threadIdx.x % 32 / 4; }
  static __device__ __forceinline__ int key_of(int block, int eight) {
    return block * 64 + eight * 8 + threadIdx.x % 4 * 2;
  }

  __device__ __forceinline__ Vector<Mask::Type, 2> load_mask(int row, int key) const {
    const Mask::Type* from = mask + min(query_of(row), kQueries - 1) * Mask::kRowPitch;
    if constexpr (kMaskIsPaired) {
      return *reinterpret_cast<const Vector<Mask::Type, 2>*>(from + (kKeys % 16 ? min(key, kKeys - 2) : key));
    }
    return {from[min(key, kKeys - 1) * Mask::kColumnPitch], from[min(key + 1, kKeys - 1) * Mask::kColumnPitch]};
  }

  template <int Count>
  __device__ __forceinline__ void take_keys(int block) {
    constexpr int kEights = round_up(Count, 16) / 8;
    const int lane = threadIdx.x % 32;
    Vector<Mask::Type, 2> masks[2 * kSlabs][kEights];
    if constexpr (kHasMask) {
#pragma unroll
      for (int i = 0; i < 2 * kSlabs * kEights; ++i)
        masks[i / kEights][i % kEights] = load_mask(i / kEights, key_of(block, i % kEights));
    }

    float scores[kSlabs][kEights * 4] = {};
    const T* keys = key_stage(block) + (lane / 16 * 8 + lane % 8) * kPitch + lane / 8 % 2 * 8;
#pragma unroll
    for (int step = 0; step < kPaddedDepth / 16; ++step) {
#pragma unroll
      for (int eight = 0; eight < kEights; eight += 2) {
        const uint4 b = load_matrices<false>(keys + eight * 8 * kPitch + step * 16);
#pragma unroll
        for (int slab = 0; slab < kSlabs; ++slab) {
          multiply_add<T>(scores[slab] + eight * 4, queries[slab][step], b.x, b.y);
          multiply_add<T>(scores[slab] + eight * 4 + 4, queries[slab][step], b.z, b.w);
        }
      }
    }

#pragma unroll
    for (int row = 0; row < 2 * kSlabs; ++row) {
      const auto score = [&](int i) -> float& { return scores[row / 2][i / 2 * 4 + row % 2 * 2 + i % 2]; };
      float top = highest[row];
#pragma unroll
      for (int i = 0; i < kEights * 2; ++i) {
        const int key = key_of(block, i / 2) + i % 2;
        if constexpr (kHasMask) score(i) = score(i) * kScale + widen(masks[row][i / 2].at[i % 2]);
        if ((Count % 16 != 0 && key >= kKeys) || (kIsCausal && key > query_of(row))) score(i) = minus_infinity();
        top = fmaxf(top, score(i));
      }
      top = fmaxf(top, __shfl_xor_sync(~0u, top, 1));
      top = fmaxf(top, __shfl_xor_sync(~0u, top, 2));
      const float base = top == minus_infinity() ? 0.f : top;
      // A mask may hold the lowest float, which overflows unless the maximum is taken off first.
      const auto weight = [&](float s) {
        return approximate_exp2(kHasMask ? (s - base) * kLog2E : fmaf(s, kScale * kLog2E, -base * (kScale * kLog2E)));
      };
      const float shrink = approximate_exp2((highest[row] - base) * (kHasMask ? kLog2E : kScale * kLog2E));
      highest[row] = top;
      total[row] *= shrink;
#pragma unroll
      for (int i = 0; i < kEights * 2; ++i) total[row] += score(i) = weight(score(i));
#pragma unroll
      for (int i = 0; i < kPaddedValueDepth / 4; ++i) results[row / 2][i / 2 * 4 + row % 2 * 2 + i % 2] *= shrink;
    }

    const T* values = value_stage(block) + lane % 16 * kPitch + lane / 16 * 8;
#pragma unroll
    for (int eight = 0; eight < kEights; eight += 2) {
      uint4 weights[kSlabs];
#pragma unroll
      for (int slab = 0; slab < kSlabs; ++slab) {
        const float* s = scores[slab] + eight * 4;
        weights[slab] = {pack_pair<T>(s[0], s[1]), pack_pair<T>(s[2], s[3]), pack_pair<T>(s[4], s[5]),
                         pack_pair<T>(s[6], s[7])};
      }
#pragma unroll
      for (int step = 0; step < kPaddedValueDepth / 16; ++step) {
        const uint4 b = load_matrices<true>(values + eight * 8 * kPitch + step * 16);
#pragma unroll
        for (int slab = 0; slab < kSlabs; ++slab) {
          multiply_add<T>(results[slab] + step * 8, weights[slab], b.x, b.y);
          multiply_add<T>(results[slab] + step * 8 + 4, weights[slab], b.z, b.w);
        }
      }
    }
  }

  // By way of the rows that held the warp's queries, so that the stores are 16 bytes wide.
  __device__ __forceinline__ void store(T* staging, T* output) const {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int row = 0; row < 2 * kSlabs; ++row) {
      float sum = total[row] + __shfl_xor_sync(~0u, total[row], 1);
      sum += __shfl_xor_sync(~0u, sum, 2);
      const float factor = kZeroesMaskedRows && sum == 0.f ? 0.f : approximate_reciprocal(sum);
#pragma unroll
      for (int eight = 0; eight < kValueDepth / 8; ++eight) {
        const float* pair = results[row / 2] + eight * 4 + row % 2 * 2;
        *reinterpret_cast<unsigned*>(staging + (row * 8 + lane / 4) * kPitch + eight * 8 + lane % 4 * 2) =
            pack_pair<T>(pair[0] * factor, pair[1] * factor);
      }
    }
    __syncwarp();
    constexpr int kPieces = kValueDepth / 8;
#pragma unroll
    for (int base = 0; base < 16 * kSlabs * kPieces; base += 32) {
      const int row = (base + lane) / kPieces, column = (base + lane) % kPieces * 8;
      if (row >= 16 * kSlabs || first_query + row >= kQueries) break;
      *reinterpret_cast<uint4*>(output + size_t(first_query + row) * kHeads * kValueDepth + column) =
          *reinterpret_cast<const uint4*>(staging + row * kPitch + column);
    }
  }
};

extern "C" __global__ void __launch_bounds__(kThreads) attention(const Buffers buffers) {
  let_next_kernel_start();
  constexpr int kQueryTiles = (kQueries + kTileQueries - 1) / kTileQueries;
  const unsigned tile = in_turn(buffers, blockIdx.x, gridDim.x);
  const int tile_start = tile % kQueryTiles * kTileQueries;
  const int head = tile / kQueryTiles % kHeads;
  const int batch = tile / kQueryTiles / kHeads;
  const int lane = threadIdx.x % 32;
  const int warp_start = threadIdx.x / 32 * 16 * kSlabs;
  const int blocks = kIsCausal ? min(kKeyBlocks, (tile_start + kTileQueries + 63) / 64) : kKeyBlocks;
  const auto copy_block = [&](int block) {
    if (block < blocks) {
      copy_rows<Keys, 64, kDepth, kKeys>(key_stage(block), rows_of<Keys>(buffers, batch, head / kHeadsPerKey),
                                         block * 64);
      copy_rows<Values, 64, kValueDepth, kKeys>(value_stage(block),
                                                rows_of<Values>(buffers, batch, head / kHeadsPerKey), block * 64);
    }
    commit_copies();
  };
  const auto wait_for_block = [] {
    asm volatile("cp.async.wait_group %0;" ::"n"(kStages - 1) : "memory");
    __syncthreads();
  };

  Softmax softmax;
  softmax.first_query = tile_start + warp_start;
  softmax.mask = rows_of<Mask>(buffers, batch, head);
#pragma unroll
  for (float& highest : softmax.highest) highest = minus_infinity();
  const bool has_queries = kQueries % kTileQueries == 0 || softmax.first_query < kQueries;

  wait_for_inputs();
  copy_rows<Queries, kTileQueries, kDepth, kQueries>(shared, rows_of<Queries>(buffers, batch, head), tile_start);
#pragma unroll
  for (int block = 0; block < kStages; ++block) copy_block(block);
  wait_for_block();
#pragma unroll
  for (int i = 0; i < kSlabs * kPaddedDepth / 16; ++i) {
    const int slab = i % kSlabs, step = i / kSlabs;
    softmax.queries[slab][step] =
        load_matrices<false>(shared + (warp_start + slab * 16 + lane % 16) * kPitch + step * 16 + lane / 16 * 8);
  }

#pragma unroll 1
  for (int block = 0; block < min(blocks, kKeys / 64); ++block) {
    if (has_queries) softmax.take_keys<64>(block);
    if constexpr (kKeyBlocks > kStages) __syncthreads();
    copy_block(kKeyBlocks > kStages ? block + kStages : kKeyBlocks);
    wait_for_block();
  }
  if (!has_queries) return;
  if constexpr (kKeys % 64 != 0) {
    if (blocks == kKeyBlocks) softmax.take_keys<kKeys % 64>(kKeys / 64);
  }
  __syncwarp();
  softmax.store(shared + warp_start * kPitch,
                static_cast<T*>(buffers.at[kOutputBuffer]) + (size_t(batch) * kQueries * kHeads + head) * kValueDepth);
}
