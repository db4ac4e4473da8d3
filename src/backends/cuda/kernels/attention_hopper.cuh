// Attention of depth 64 on Hopper. A block stays for many tiles, and one thread has the copy engine fetch the next
// tile's queries, keys and values while the warpgroups work on this one's.

constexpr int kQueryBytes = kTileQueries * 128;
constexpr int kStagesAt = 2 * kQueryBytes;
constexpr int kStagingAt = kStagesAt + kStages * 16384;
constexpr int kBarriersAt = kStagingAt + kTileQueries * kPitch * 2;
static_assert(kBarriersAt + (kStages + 2) * 16 == kSharedBytes);
constexpr int kTiles = kBatch * kHeads * kQueryTiles;

using QueryRing = Ring<2, kQueryBytes, 0, kBarriersAt>;
using KeyRing = Ring<kStages, 16384, kStagesAt, kBarriersAt + 32>;  // The keys, then their values.

__device__ __forceinline__ void produce(const Buffers& buffers, const TensorMap& queries, const TensorMap& keys,
                                        const TensorMap& values) {
  prefetch(queries);
  prefetch(keys);
  prefetch(values);
  wait_for_inputs();
  QueryRing query_ring;
  KeyRing key_ring;
#pragma unroll 1
  for (unsigned index = blockIdx.x; index < kTiles; index += gridDim.x, query_ring.advance()) {
    const Tile tile = tile_of(buffers, index);
    const int key_head = tile.head / kHeadsPerKey;
    query_ring.begin_filling();
    copy_tile(query_ring.address(), queries, tile.first_query, tile.head, tile.batch, query_ring.filled());
#pragma unroll 1
    for (int block = 0; block < tile.key_blocks(); ++block, key_ring.advance()) {
      key_ring.begin_filling();
      copy_tile(key_ring.address(), keys, block * 64, key_head, tile.batch, key_ring.filled());
      copy_tile(key_ring.address() + 8192, values, block * 64, key_head, tile.batch, key_ring.filled());
    }
  }
}

template <int Count>
__device__ __forceinline__ void take_keys(Softmax& softmax, unsigned long long queries, KeyRing& ring, int block) {
  const auto keys = matrix_at(ring.address());
  Scores<Count> scores;
  softmax.load_masks(scores, block);
  wait_for_phase(ring.filled(), ring.lap);
  begin_products();
#pragma unroll
  for (int step = 0; step < 4; ++step) multiply_async(scores.values[0], queries + step * 2, keys + step * 2, step > 0);
  commit_products();
  wait_for_products<0>();
  pin(scores.values[0]);

  // A warp with no queries still takes part in its warpgroup's products.
  if (softmax.has_queries()) softmax.weigh(scores, block);
  uint4 weights[scores.kEights / 2];
#pragma unroll
  for (int sixteen = 0; sixteen < scores.kEights / 2; ++sixteen) pin(weights[sixteen] = scores.weights(0, sixteen));
  pin(softmax.results[0]);
  begin_products();
#pragma unroll
  for (int sixteen = 0; sixteen < scores.kEights / 2; ++sixteen) {
    multiply_async(softmax.results[0], weights[sixteen], keys + 512 + sixteen * 128, true);
  }
  commit_products();
  wait_for_products<0>();
  pin(softmax.results[0]);
  ring.release();
}

__device__ __forceinline__ void consume(const Buffers& buffers, int warp) {
  wait_for_inputs();
  QueryRing query_ring;
  KeyRing key_ring;
#pragma unroll 1
  for (unsigned index = blockIdx.x; index < kTiles; index += gridDim.x) {
    const Tile tile = tile_of(buffers, index);
    Softmax softmax(buffers, tile, warp);
    const auto queries = matrix_at(query_ring.address() + warp / 4 * 8192);
    wait_for_phase(query_ring.filled(), query_ring.lap);
#pragma unroll 1
    for (int block = 0; block < min(tile.key_blocks(), kKeys / 64); ++block)
      take_keys<64>(softmax, queries, key_ring, block);
    if constexpr (kKeys % 64 != 0) {
      if (tile.key_blocks() == kKeyBlocks) take_keys<kKeys % 64>(softmax, queries, key_ring, kKeys / 64);
    }
    query_ring.release();
    if (softmax.has_queries())
      softmax.store(buffers, tile, reinterpret_cast<T*>(shared + kStagingAt) + warp * 16 * kPitch);
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, kBlocksPerSm)
    wgmma_attention(const Buffers buffers, const __grid_constant__ TensorMap queries,
                    const __grid_constant__ TensorMap keys, const __grid_constant__ TensorMap values) {
  let_next_kernel_start();
  QueryRing::create(kQueryWarps);
  KeyRing::create(kQueryWarps);
  __syncthreads();
  const int warp = uniform_warp_index();
  if (warp < kQueryWarps) {
    consume(buffers, warp);
  } else if (is_elected()) {
    produce(buffers, queries, keys, values);
  }
}
