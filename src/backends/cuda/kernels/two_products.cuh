// Two products in a row, narrow to wide to narrow, as in a transformer's or a ConvNeXt's feed-forward block.
// A warpgroup computes 64 of the wide columns at a time, and feeds them from its registers to the second product.
// Between two of a ResNet's blocks the wide result is needed again, so kKeeps stores it too.

constexpr int kTileRows = 64 * kWarpgroups;
constexpr int kTiles = first::divide_up(first::kRows, kTileRows);
constexpr int kDepthBlocks = first::divide_up(first::kChannels, 64);
constexpr int kChunks = first::kColumns / 64;
constexpr int kFirstBytes = kDepthBlocks * 8192;
constexpr int kSecondBytes = second::kColumns * 128;

constexpr int kImageBytes = kDepthBlocks * kTileRows * 128;
constexpr int kBarriersAt = kImageSlots * kImageBytes + kStages * (kFirstBytes + kSecondBytes);
static_assert(kBarriersAt + (kImageSlots + kStages) * 16 == kSharedBytes);
using ImageRing = Ring<kImageSlots, kImageBytes, 0, kBarriersAt>;
using WeightRing = Ring<kStages, kFirstBytes + kSecondBytes, kImageSlots * kImageBytes, kBarriersAt + kImageSlots * 16>;

__device__ __forceinline__ void produce(const Buffers& buffers, const TensorMap& image, const char* first_weights,
                                        const char* second_weights) {
  ImageRing images;
  WeightRing weights;
  const auto load_weights = [&](int begin, int end) {
#pragma unroll 1
    for (int chunk = begin; chunk < end; ++chunk, weights.advance()) {
      weights.begin_filling();
#pragma unroll
      for (int block = 0; block < kDepthBlocks; ++block) {
        copy_bytes(weights.address() + block * 8192, first_weights + (block * kChunks + chunk) * 8192, 8192,
                   weights.filled());
      }
      copy_bytes(weights.address() + kFirstBytes, second_weights + chunk * kSecondBytes, kSecondBytes,
                 weights.filled());
    }
  };
  constexpr int kEarly = kStages < kChunks ? kStages : kChunks;
  prefetch(image);
  load_weights(0, kEarly);
  wait_for_inputs();
#pragma unroll 1
  for (unsigned tile = blockIdx.x; tile < kTiles; tile += gridDim.x, images.advance()) {
    images.begin_filling();
#pragma unroll
    for (int block = 0; block < kDepthBlocks; ++block) {
      copy_tile(images.address() + block * kTileRows * 128, image, block * 64,
                in_turn(buffers, tile, kTiles) * kTileRows, images.filled());
    }
    load_weights(tile == blockIdx.x ? kEarly : 0, kChunks);
  }
}

// 64 wide columns of the thread's two rows, as the second product's left factor.
__device__ __forceinline__ void widen_rows(const Buffers& buffers, unsigned image, const WeightRing& weights, int row,
                                           int chunk, uint4 (&factors)[4]) {
  const auto row_of = [&](int run) { return min(row + run % 2 * 8, first::kRows - 1); };
  const auto column_of = [&](int run) { return chunk * 64 + run / 2 * 32 + int(threadIdx.x % 4) * 8; };
  first::Epilogue::Loaded loaded[4];
#pragma unroll
  for (int run = 0; run < 4; ++run) loaded[run] = first::Epilogue::load(buffers, row_of(run), column_of(run));

  float sums[32];
  wait_for_phase(weights.filled(), weights.lap);
  begin_products();
#pragma unroll
  for (int step = 0; step < first::divide_up(first::kChannels, 16); ++step) {
    multiply_async(sums, matrix_at(image) + step / 4 * kTileRows * 8 + step % 4 * 2,
                   matrix_at(weights.address()) + step / 4 * 512 + step % 4 * 2, step > 0);
  }
  commit_products();
  wait_for_products<0>();
  pin(sums);

  uint4 runs[4];
#pragma unroll
  for (int run = 0; run < 4; ++run) {
    float sum[8], values[8];
    first::take_run(sums + run / 2 * 16, run % 2, sum);
    first::Epilogue::finish(buffers, row_of(run), column_of(run), sum, loaded[run], values);
    runs[run] = first::pack_run(values);
    if constexpr (kKeeps) {
      uint4* kept = static_cast<uint4*>(buffers.at[kKeptBuffer]);
      if (row + run % 2 * 8 < first::kRows) kept[(row_of(run) * first::kColumns + column_of(run)) / 8] = runs[run];
    }
  }
#pragma unroll
  for (int half = 0; half < 2; ++half) as_left_factors(runs[2 * half], runs[2 * half + 1], factors + 2 * half);
}

__device__ __forceinline__ void consume(const Buffers& buffers, int warp) {
  wait_for_inputs();
  ImageRing images;
  WeightRing weights;
#pragma unroll 1
  for (unsigned tile = blockIdx.x; tile < kTiles; tile += gridDim.x) {
    const int row = in_turn(buffers, tile, kTiles) * kTileRows + warp * 16 + threadIdx.x % 32 / 4;
    float sums[second::kColumns / 2];
    wait_for_phase(images.filled(), images.lap);
#pragma unroll 1
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      uint4 factors[4];
      widen_rows(buffers, images.address() + warp / 4 * 8192, weights, row, chunk, factors);
      begin_products();
#pragma unroll
      for (int step = 0; step < 4; ++step) {
        multiply_async(sums, factors[step], matrix_at(weights.address() + kFirstBytes) + step * 2,
                       chunk > 0 || step > 0);
      }
      commit_products();
      wait_for_products<0>();
      weights.release();
    }
    images.release();
    pin(sums);
    second::finish_slab<kTileRows, second::kColumns, 6>(buffers, row, 0, sums);
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, 1)
    two_products(const Buffers buffers, const char* first_weights, const char* second_weights,
                 const __grid_constant__ TensorMap image) {
  let_next_kernel_start();
  first::prefetch_constants(buffers);
  second::prefetch_constants(buffers);
  ImageRing::create(4 * kWarpgroups);
  WeightRing::create(4 * kWarpgroups);
  __syncthreads();
  const int warp = uniform_warp_index();
  if (warp >= 4 * kWarpgroups) {
    give_up_registers<kProducerRegisters>();
    if (warp == 4 * kWarpgroups && is_elected()) produce(buffers, image, first_weights, second_weights);
  } else {
    take_registers<kConsumerRegisters>();
    consume(buffers, warp);
  }
}
