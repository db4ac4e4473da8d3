// A shallow product (`first`) and the depthwise convolution that reads it (`second`), as in an inverted residual block.
// A block computes 32 channels of the pixels that its tile's windows cover, into shared memory, and convolves them
// there. The product's result, which is the largest tensor of such networks, never reaches global memory.

using second::kDilationX, second::kDilationY, second::kStrideX, second::kStrideY, second::kTapsX, second::kTapsY;
using second::kLanes, second::kPatchX, second::kPatchY, second::Word;

constexpr int kSpanY = second::span(kTileY, kStrideY, kTapsY, kDilationY);
constexpr int kSpanX = second::span(kTileX, kStrideX, kTapsX, kDilationX);

// A pixel fills half of the banks, and neighbouring patches are read together. So where they lie an even number of
// pixels apart, a gap goes between them.
constexpr int kPatchPitch = kPatchX * kStrideX;
constexpr int slot_of(int x) { return kPatchPitch % 2 == 0 ? x + x / kPatchPitch : x; }
constexpr int kLineSlots = slot_of(kSpanX - 1) + 1;
static_assert(kSpanY * kLineSlots * 64 == kSharedBytes);

extern __shared__ uint4 shared[];

struct Tile {
  int image, y, x, channel;
};

__device__ __forceinline__ void compute_pixels(const Buffers& buffers, Tile tile,
                                               const first::WeightStep (&weights)[first::kSteps]) {
  constexpr int kRuns = first::kRunsPerThread;
  const int lane = threadIdx.x % 32;
  const int column = min(tile.channel + lane % 4 * 8, first::kColumns - 8);
#pragma unroll 1
  for (unsigned base = threadIdx.x / 32 * kRuns * 8; base < kSpanY * kSpanX; base += kThreads / 32 * kRuns * 8) {
    int rows[kRuns], slots[kRuns];
    bool inside[kRuns];
    first::Window windows[kRuns];
    first::Epilogue::Loaded loaded[kRuns];
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      const unsigned pixel = base + run * 8 + lane / 4;
      const int y = tile.y * kStrideY - second::kPadY + pixel / kSpanX;
      const int x = tile.x * kStrideX - second::kPadX + pixel % kSpanX;
      inside[run] = unsigned(y) < second::kSizeY && unsigned(x) < second::kSizeX;
      rows[run] = inside[run] ? (tile.image * second::kSizeY + y) * second::kSizeX + x : 0;
      slots[run] = pixel / kSpanX * kLineSlots + slot_of(pixel % kSpanX);
      windows[run] = first::window_of(buffers, rows[run], column);
      loaded[run] = first::Epilogue::load(buffers, rows[run], column);
    }
    first::ImageStep image[first::kSteps];
#pragma unroll
    for (int step = 0; step < first::kSteps; ++step) first::load_image(image[step], windows, step);

    first::Sums sums = {};
#pragma unroll
    for (int step = 0; step < first::kSteps; ++step) first::multiply(sums, image[step], weights[step]);
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      float sum[8], v[8];
      first::take_run(sums, run, sum);
      first::Epilogue::finish(buffers, rows[run], column, sum, loaded[run], v);
      if (slots[run] < kSpanY * kLineSlots)
        shared[slots[run] * 4 + lane % 4] = inside[run] ? first::pack_run(v) : uint4{};
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, kLeastBlocks)
    product_then_depthwise(const Buffers buffers, const uint4* product_weights, const Word* filter_weights) {
  let_next_kernel_start();
  first::prefetch_constants(buffers);
  second::prefetch_constants(buffers);

  constexpr unsigned kChunks = first::divide_up(first::kColumns, 32);
  constexpr unsigned kTilesY = first::divide_up(second::kOutputsY, kTileY);
  constexpr unsigned kTilesX = first::divide_up(second::kOutputsX, kTileX);
  const unsigned block = in_turn(buffers, blockIdx.x, gridDim.x);
  const unsigned index = block / kChunks;
  const Tile tile{int(index / (kTilesY * kTilesX)), int(index / kTilesX % kTilesY * kTileY),
                  int(index % kTilesX * kTileX), int(block % kChunks * 32)};
  constexpr unsigned kWords = 32 / kLanes;
  const int word = threadIdx.x % kWords;
  const int channel = tile.channel + word * kLanes;
  const int clamped_channel = min(channel, first::kColumns - kLanes);

  first::WeightStep weights[first::kSteps];
#pragma unroll
  for (int step = 0; step < first::kSteps; ++step)
    first::load_weights(weights[step], product_weights, tile.channel, step);
  second::Filter filter;
  second::load_filter(filter, filter_weights, clamped_channel);

  wait_for_inputs();
  constexpr unsigned kPatchesX = kTileX / kPatchX;
  constexpr unsigned kPatches = kTileY / kPatchY * kPatchesX;
  const auto patch_at = [&](unsigned i) {
    second::Patch patch{tile.image, tile.y + int(i / kPatchesX) * kPatchY, tile.x + int(i % kPatchesX) * kPatchX,
                        clamped_channel};
    patch.load_epilogue(buffers);
    return patch;
  };
  second::Patch patch = patch_at(threadIdx.x / kWords);
  compute_pixels(buffers, tile, weights);
  __syncthreads();

  if (first::kColumns % 32 != 0 && channel >= first::kColumns) return;
#pragma unroll 1
  for (unsigned i = threadIdx.x / kWords; i < kPatches; i += kThreads / kWords) {
    const int slot = i / kPatchesX * kPatchY * kStrideY * kLineSlots + i % kPatchesX * slot_of(kPatchPitch);
    const Word* corner = reinterpret_cast<const Word*>(shared) + slot * kWords + word;
    if (patch.y < second::kOutputsY && patch.x < second::kOutputsX) {
      patch.compute(buffers, filter,
                    [&](int down, int across) { return corner[(down * kLineSlots + slot_of(across)) * kWords]; });
    }
    if constexpr (kPatches * kWords <= kThreads) break;
    patch = patch_at(i + kThreads / kWords);
  }
}
