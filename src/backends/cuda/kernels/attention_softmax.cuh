// What the kernels for attention share. Keys and values come 64 at a time, and the softmax is kept as a running
// maximum and sum. `Queries`, `Keys`, `Values` and `Mask` say where the operands lie.

constexpr int round_up(int value, int multiple) { return (value + multiple - 1) / multiple * multiple; }

constexpr int kTileQueries = kQueryWarps * 16 * kSlabs;
constexpr int kQueryTiles = (kQueries + kTileQueries - 1) / kTileQueries;
constexpr int kKeyBlocks = (kKeys + 63) / 64;
constexpr int kPaddedDepth = round_up(kDepth, 16);
constexpr int kPaddedValueDepth = round_up(kValueDepth, 16);
// Sixteen more bytes in a row spread eight rows over all the banks.
constexpr int kPitch = (kPaddedDepth > kPaddedValueDepth ? kPaddedDepth : kPaddedValueDepth) + 8;
constexpr float kLog2E = 1.44269504f;

__device__ __forceinline__ float minus_infinity() { return __uint_as_float(0xff800000u); }

struct Tile {
  int batch, head, first_query;

  __device__ __forceinline__ int key_blocks() const {
    return kIsCausal ? min(kKeyBlocks, (first_query + kTileQueries + 63) / 64) : kKeyBlocks;
  }
};

__device__ __forceinline__ Tile tile_of(const Buffers& buffers, unsigned index) {
  index = in_turn(buffers, index, kBatch * kHeads * kQueryTiles);
  return {int(index / kQueryTiles / kHeads), int(index / kQueryTiles % kHeads),
          int(index % kQueryTiles) * kTileQueries};
}

template <class Operand>
__device__ __forceinline__ auto rows_of(const Buffers& buffers, int batch, int head) {
  if constexpr (Operand::kPeriod != 0) batch = unsigned(batch) % Operand::kPeriod;
  return static_cast<const typename Operand::Type*>(buffers.at[Operand::kBuffer]) + Operand::kOffset +
         batch * Operand::kBatchPitch + head * Operand::kHeadPitch;
}

// A thread's share of the scores of `Count` keys, and of the mask for them.
template <int Count>
struct Scores {
  static constexpr int kEights = round_up(Count, 16) / 8;
  float values[kSlabs][kEights * 4];
  Vector<Mask::Type, 2> masks[2 * kSlabs][kEights];

  // Sixteen keys' weights, as the left factor of the product with their values.
  __device__ __forceinline__ uint4 weights(int slab, int sixteen) const {
    const float* s = values[slab] + sixteen * 8;
    return {pack_pair<T>(s[0], s[1]), pack_pair<T>(s[2], s[3]), pack_pair<T>(s[4], s[5]), pack_pair<T>(s[6], s[7])};
  }
};

// One warp's 16 * kSlabs queries. A thread has two rows of every slab, eight apart, and two columns in every eight.
struct Softmax {
  float results[kSlabs][kPaddedValueDepth / 2] = {};
  float highest[2 * kSlabs];
  float total[2 * kSlabs] = {};
  int first_query;
  const Mask::Type* mask;

  __device__ __forceinline__ Softmax(const Buffers& buffers, Tile tile, int query_warp)
      : first_query(tile.first_query + query_warp * 16 * kSlabs), mask(rows_of<Mask>(buffers, tile.batch, tile.head)) {
#pragma unroll
    for (float& each : highest) each = minus_infinity();
  }

  __device__ __forceinline__ bool has_queries() const { return kQueries % kTileQueries == 0 || first_query < kQueries; }
  __device__ __forceinline__ float& result(int row, int i) { return results[row / 2][i / 2 * 4 + row % 2 * 2 + i % 2]; }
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
  __device__ __forceinline__ void load_masks(Scores<Count>& scores, int block) const {
    if constexpr (kHasMask) {
#pragma unroll
      for (int i = 0; i < 2 * kSlabs * scores.kEights; ++i) {
        scores.masks[i / scores.kEights][i % scores.kEights] =
            load_mask(i / scores.kEights, key_of(block, i % scores.kEights));
      }
    }
  }

  // What is taken off the scores before the exponential, and the exponential of such a difference.
  static __device__ __forceinline__ float base_of(float top) { return top == minus_infinity() ? 0.f : top; }
  static __device__ __forceinline__ float weight_of(float difference) {
    return approximate_exp2(difference * (kHasMask ? kLog2E : kScale * kLog2E));
  }

  // Restates what a row has summed so far, for a new maximum.
  __device__ __forceinline__ void raise(int row, float top) {
    const float shrink = weight_of(highest[row] - base_of(top));
    highest[row] = top;
    total[row] *= shrink;
#pragma unroll
    for (int i = 0; i < kPaddedValueDepth / 4; ++i) result(row, i) *= shrink;
  }

  // Turns scores into weights.
  template <int Count>
  __device__ __forceinline__ void weigh(Scores<Count>& scores, int block) {
#pragma unroll
    for (int row = 0; row < 2 * kSlabs; ++row) {
      const auto score = [&](int i) -> float& { return scores.values[row / 2][i / 2 * 4 + row % 2 * 2 + i % 2]; };
      float top = highest[row];
#pragma unroll
      for (int i = 0; i < scores.kEights * 2; ++i) {
        const int key = key_of(block, i / 2) + i % 2;
        if constexpr (kHasMask) score(i) = score(i) * kScale + widen(scores.masks[row][i / 2].at[i % 2]);
        if ((Count % 16 != 0 && key >= kKeys) || (kIsCausal && key > query_of(row))) score(i) = minus_infinity();
        top = fmaxf(top, score(i));
      }
      top = fmaxf(top, __shfl_xor_sync(~0u, top, 1));
      top = fmaxf(top, __shfl_xor_sync(~0u, top, 2));
      raise(row, top);
      const float base = base_of(top);
#pragma unroll
      for (int i = 0; i < scores.kEights * 2; ++i) {
        // A mask may hold the lowest float, which overflows unless the maximum is taken off first.
        score(i) = kHasMask ? weight_of(score(i) - base)
                            : approximate_exp2(fmaf(score(i), kScale * kLog2E, -base * (kScale * kLog2E)));
        total[row] += score(i);
      }
    }
  }

  // By way of rows of kPitch in shared memory that are the warp's own, so that the stores are 16 bytes wide.
  __device__ __forceinline__ void store(const Buffers& buffers, Tile tile, T* staging) const {
    T* output =
        static_cast<T*>(buffers.at[kOutputBuffer]) + (size_t(tile.batch) * kQueries * kHeads + tile.head) * kValueDepth;
    const int lane = threadIdx.x % 32;
    __syncwarp();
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
