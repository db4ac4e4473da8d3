// Products and convolutions with no staging and no barrier. They have the least latency, which suits small and shallow
// layers. WarpTiling, in product_warp.cpp, explains the constants.

constexpr int kOwnSteps = divide_up(kSteps, kSplit);
constexpr int kTileRows = 16 * kSlabs * kWarpsDown;
constexpr int kTileColumns = 32 * kChunks * kWarpsAcross;
using TileRun = Run<kTileRows, kTileColumns>;

extern "C" __global__ void __launch_bounds__(kThreads, kLeastBlocks)
    mma_product(const __grid_constant__ Buffers buffers, const uint4* weights) {
  let_next_kernel_start();
  prefetch_constants(buffers);
  const unsigned block = in_turn(buffers, blockIdx.x, gridDim.x);
  constexpr int kColumnTiles = divide_up(kColumns, kTileColumns);
  const int lane = threadIdx.x % 32;
  const int share = threadIdx.x / 32 % kSplit;
  const unsigned tile = threadIdx.x / 32 / kSplit;
  const int first_row = block / kColumnTiles * kTileRows + tile / kWarpsAcross * 16 * kSlabs + lane / 4;
  const int first_column = block % kColumnTiles * kTileColumns + tile % kWarpsAcross * 32 * kChunks;
  const auto row_of = [&](unsigned run) { return first_row + int(run % (2 * kSlabs)) * 8; };
  const auto column_of = [&](unsigned run) { return first_column + int(run / (2 * kSlabs)) * 32 + lane % 4 * 8; };

  WeightStep weight_ring[kAhead];
#pragma unroll
  for (int i = 0; i < kAhead; ++i) load_weights(weight_ring[i], weights, first_column, i * kSplit + share);

  Window windows[2 * kSlabs];
#pragma unroll
  for (int row = 0; row < 2 * kSlabs; ++row) {
    windows[row] = window_of(buffers, kRows % kTileRows == 0 ? row_of(row) : min(row_of(row), kRows - 1), first_column);
  }

  wait_for_inputs();
  ImageStep image_ring[kAhead];
#pragma unroll
  for (int i = 0; i < kAhead; ++i) load_image(image_ring[i], windows, i * kSplit + share);

  // The warps that share a tile also share out its runs.
  constexpr int kOwned = divide_up(kRunsPerThread, kSplit);
  TileRun owned[kOwned];
#pragma unroll
  for (int i = 0; i < kOwned; ++i) {
    const int run = i * kSplit + share;
    if (run < kRunsPerThread) owned[i].load(buffers, row_of(run), column_of(run));
  }

  Sums sums = {};
#pragma unroll(kOwnSteps <= 8 ? 8 : 1)
  for (int first = 0; first < kOwnSteps; first += kAhead) {
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      if (kOwnSteps % kAhead != 0 && first + i >= kOwnSteps) break;
      multiply(sums, image_ring[i], weight_ring[i]);
      if (const int next = first + i + kAhead; next < kOwnSteps) {
        load_image(image_ring[i], windows, next * kSplit + share);
        load_weights(weight_ring[i], weights, first_column, next * kSplit + share);
      }
    }
  }

  extern __shared__ float4 shared[];
  float4* shares = shared + tile * kRunsPerThread * kSplit * 64 + lane;
#pragma unroll
  for (int run = 0; run < kRunsPerThread; ++run) {
    float v[8];
    take_run(sums, run, v);
    if constexpr (kSplit == 1) {
      owned[run].finish(buffers, row_of(run), column_of(run), v);
    } else {
      put_share(shares + (run * kSplit + share) * 64, v);
    }
  }
  if constexpr (kSplit > 1) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kOwned; ++i) {
      const int run = i * kSplit + share;
      if (run >= kRunsPerThread) break;
      float values[8];
      add_shares<kSplit>(shares + run * kSplit * 64, values);
      owned[i].finish(buffers, row_of(run), column_of(run), values);
    }
  }
}
