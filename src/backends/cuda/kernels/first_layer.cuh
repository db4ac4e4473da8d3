// A network's first convolution, of a few channels under a wide window, and the max-pooling that may follow it.
//
// A block copies its part of the image to shared memory, as planes in the product's type, whatever the image's own
// layout and type. The stride is even, so each pair of neighbouring taps is then one aligned word.
// A tile is kTileY by kTileX results. Under pooling those are the ones that kPoolTileY by kPoolTileX windows cover.

constexpr int kPairsPerLine = divide_up(kTapsX, 2);
constexpr int kPlaneY = (kTileY - 1) * kStrideY + kTapsY;
constexpr int kPlaneWords = (kTileX - 1) * kStrideX / 2 + kPairsPerLine;  // In one line.
constexpr int kImageWords = kChannels * kPlaneY * kPlaneWords;
constexpr int kAllChunks = divide_up(kColumns, 32);
constexpr int kPixelVectors = kAllChunks * 4;
constexpr int kResultsAt = divide_up(kImageWords, 4);
static_assert((kResultsAt + (POOLS ? kTileY * kTileX * kPixelVectors : 0)) * 16 == kSharedBytes);

extern __shared__ uint4 shared[];

// Neighbouring pixels are written together, so every other one has its halves swapped where they would share banks.
__device__ __forceinline__ uint4& result_at(unsigned pixel, unsigned vector) {
  return shared[kResultsAt + pixel * kPixelVectors + (kAllChunks % 2 == 0 ? vector ^ pixel % 2 * 4 : vector)];
}

__device__ __forceinline__ void copy_image(const Buffers& buffers, Corner tile) {
  const Stored* image = static_cast<const Stored*>(buffers.at[kImageBuffer]) + kImageOffset + tile.image * kImagePitch;
  constexpr int kRounds = divide_up(kImageWords, kThreads);
  constexpr int kAtOnce = divide_up(kRounds, divide_up(kRounds, 12));
#pragma unroll 1
  for (unsigned first = threadIdx.x; first < kImageWords; first += kAtOnce * kThreads) {
    float values[kAtOnce][2];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const unsigned word = first + i * kThreads;
      const unsigned line = word / kPlaneWords;
      const int y = tile.y * kStrideY - kPadY + line % kPlaneY;
      const int x = tile.x * kStrideX - kPadX + word % kPlaneWords * 2;
      const Stored* from = image + (int(line / kPlaneY) * kChannelPitch + y * kPitchY + x * kPitchX);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const bool present = word < kImageWords && unsigned(y) < kSizeY && unsigned(x + half) < kSizeX;
        values[i][half] = present ? widen(from[half * kPitchX]) : 0.f;
      }
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const unsigned word = first + i * kThreads;
      if (word < kImageWords) reinterpret_cast<unsigned*>(shared)[word] = pack_pair<T>(values[i][0], values[i][1]);
    }
  }
}

// From a window's corner to the thread's `index`th pair. Past the last line the weights are zero.
__device__ __forceinline__ int offset_of_pair(int index) {
  const unsigned quarter = threadIdx.x % 4;
  const unsigned line = kPairsPerLine == 4 ? index : (index * 4 + quarter) / kPairsPerLine;
  const unsigned pair = kPairsPerLine == 4 ? quarter : (index * 4 + quarter) % kPairsPerLine;
  const unsigned held = min(line, unsigned(kChannels * kTapsY - 1));
  return (held / kTapsY * kPlaneY + held % kTapsY) * kPlaneWords + pair;
}

__device__ __forceinline__ void convolve(const Buffers& buffers, Corner tile, const WeightStep (&weights)[kSteps]) {
  const int lane = threadIdx.x % 32;
  const int vector = threadIdx.x / 32 % kAllChunks * 4 + lane % 4;
  const int column = min(vector * 8, kColumns - 8);
#pragma unroll 1
  for (unsigned base = threadIdx.x / 32 / kAllChunks * 16; base < kTileY * kTileX;
       base += kThreads / 32 / kAllChunks * 16) {
    unsigned pixels[2];
    const unsigned* corners[2];
    int rows[2];
    bool inside[2];
    Epilogue::Loaded loaded[2];
#pragma unroll
    for (int run = 0; run < 2; ++run) {
      pixels[run] = base + run * 8 + lane / 4;
      const unsigned held = min(pixels[run], unsigned(kTileY * kTileX - 1));
      const int down = held / kTileX, across = held % kTileX;
      corners[run] =
          reinterpret_cast<const unsigned*>(shared) + down * kStrideY * kPlaneWords + across * (kStrideX / 2);
      inside[run] = unsigned(tile.y + down) < kOutputsY && unsigned(tile.x + across) < kOutputsX;
      rows[run] = inside[run] ? (tile.image * kOutputsY + tile.y + down) * kOutputsX + tile.x + across : 0;
      loaded[run] = Epilogue::load(buffers, rows[run], column);
    }

    Sums sums = {};
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      ImageStep image;
#pragma unroll
      for (int run = 0; run < 2; ++run) {
        const auto pair = [&](int i) { return corners[run][offset_of_pair(step * 4 + i)]; };
        image[run] = {pair(0), pair(1), pair(2), pair(3)};
      }
      multiply(sums, image, weights[step]);
    }

#pragma unroll
    for (int run = 0; run < 2; ++run) {
      float sum[8];
      take_run(sums, run, sum);
      if (pixels[run] >= kTileY * kTileX || vector * 8 >= kColumns) continue;
#if POOLS
      float values[8];
      Epilogue::finish(buffers, rows[run], column, sum, loaded[run], values);
      constexpr unsigned kLowest = kIsSame<T, f16> ? 0xfc00fc00 : 0xff80ff80;
      result_at(pixels[run], vector) = inside[run] ? pack_run(values) : uint4{kLowest, kLowest, kLowest, kLowest};
#else
      if (inside[run]) Epilogue::finish(buffers, rows[run], column, sum, loaded[run]);
#endif
    }
  }
}

#if POOLS

__device__ __forceinline__ unsigned larger_pair(unsigned a, unsigned b) {
  if constexpr (kIsSame<T, f16>) {
    asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  } else {
    asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  }
  return a;
}

__device__ __forceinline__ void pool(const Buffers& buffers, Corner windows) {
  constexpr unsigned kVectors = kColumns / 8;
#pragma unroll 2
  for (unsigned i = threadIdx.x; i < kPoolTileY * kPoolTileX * kVectors; i += kThreads) {
    const int vector = i % kVectors, across = i / kVectors % kPoolTileX, down = i / kVectors / kPoolTileX;
    const unsigned corner = down * kPoolStride * kTileX + across * kPoolStride;
    uint4 most = result_at(corner, vector);
#pragma unroll
    for (int tap = 1; tap < kPoolTaps * kPoolTaps; ++tap) {
      const uint4 v = result_at(corner + tap / kPoolTaps * kTileX + tap % kPoolTaps, vector);
      most = {larger_pair(most.x, v.x), larger_pair(most.y, v.y), larger_pair(most.z, v.z), larger_pair(most.w, v.w)};
    }
    const int y = windows.y + down, x = windows.x + across;
    if (y < kPooledY && x < kPooledX) {
      static_cast<uint4*>(
          buffers.at[kOutputBuffer])[((windows.image * kPooledY + y) * kPooledX + x) * kVectors + vector] = most;
    }
  }
}

#endif

extern "C" __global__ void __launch_bounds__(kThreads) first_layer(const Buffers buffers, const uint4* packed) {
  let_next_kernel_start();
  prefetch_constants(buffers);
  constexpr unsigned kTilesY = divide_up(kPooledY, kPoolTileY), kTilesX = divide_up(kPooledX, kPoolTileX);
  const unsigned block = in_turn(buffers, blockIdx.x, gridDim.x);
  const Corner windows{int(block / (kTilesY * kTilesX)), int(block / kTilesX % kTilesY * kPoolTileY),
                       int(block % kTilesX * kPoolTileX)};
  const Corner tile{windows.image, windows.y * kPoolStride - kPoolPadY, windows.x * kPoolStride - kPoolPadX};

  WeightStep weights[kSteps];
#pragma unroll
  for (int step = 0; step < kSteps; ++step)
    load_weights(weights[step], packed, threadIdx.x / 32 % kAllChunks * 32, step);
  wait_for_inputs();
  copy_image(buffers, tile);
  __syncthreads();
  convolve(buffers, tile, weights);
#if POOLS
  __syncthreads();
  pool(buffers, windows);
#endif
}
