// Products and convolutions in which each warp loads its own operands straight into registers. With no staging and no
// barrier it has the least latency, which suits small and shallow layers. WarpTiling, in product_warp.cpp, explains
// the constants.
//
// A step covers 32 positions of the depth. Their order does not matter so long as both factors agree, so each thread
// takes eight that it can load at once, and the weights are packed to match.

constexpr int kTaps = kTapsY * kTapsX;
constexpr int kDepth = kTaps * kChannels;
constexpr int kSteps = divide_up(kDepth, 32);
constexpr int kOwnSteps = divide_up(kSteps, kSplit);
constexpr int kTileRows = 16 * kSlabs * kWarpsDown;
constexpr int kTileColumns = 32 * kChunks * kWarpsAcross;
constexpr int kRunsPerThread = 2 * kSlabs * kChunks;
using TileRun = Run<kTileRows, kTileColumns>;

struct Window {
  const Stored* corner;
  int y, x;

  __device__ __forceinline__ bool covers(int down, int across) const {
    return (!kIsPaddedY || unsigned(y + down) < kSizeY) && (!kIsPaddedX || unsigned(x + across) < kSizeX);
  }
};

using ImageStep = uint4[2 * kSlabs];    // Eight positions of each of the thread's rows.
using WeightStep = uint4[4 * kChunks];  // The same positions of each of its columns.

// The depth is ordered by tap, then by channel.
__device__ __forceinline__ void load_vectors(ImageStep& image, const Window (&windows)[2 * kSlabs], unsigned step) {
  const unsigned position = step * 32 + threadIdx.x % 4 * 8;
  const unsigned tap = kTaps > 1 ? position / kChannels : 0;
  const int down = tap / kTapsX * kDilationY;
  const int across = tap % kTapsX * kDilationX;
  const int offset = down * kPitchY + across * kPitchX + int(position - tap * kChannels);
#pragma unroll
  for (int row = 0; row < 2 * kSlabs; ++row) {
    const bool present = (kDepth % (32 * kSplit) == 0 || position < kDepth) && windows[row].covers(down, across);
    image[row] = present ? *reinterpret_cast<const uint4*>(windows[row].corner + offset) : uint4{};
  }
}

// For any strides and any stored type. The depth is ordered by channel, then by tap, and neighbouring threads take
// neighbouring positions, which lie together in an image that is channels-first.
__device__ __forceinline__ void load_elements(ImageStep& image, const Window (&windows)[2 * kSlabs], unsigned step) {
  float values[2 * kSlabs][8];
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const unsigned position = step * 32 + i * 4 + threadIdx.x % 4;
    const int down = position / kTapsX % kTapsY * kDilationY;
    const int across = position % kTapsX * kDilationX;
    const int offset = down * kPitchY + across * kPitchX + int(position / kTaps) * kChannelPitch;
#pragma unroll
    for (int row = 0; row < 2 * kSlabs; ++row) {
      values[row][i] =
          position < kDepth && windows[row].covers(down, across) ? widen(windows[row].corner[offset]) : 0.f;
    }
  }
#pragma unroll
  for (int row = 0; row < 2 * kSlabs; ++row) {
    const float* v = values[row];
    image[row] = {pack_pair<T>(v[0], v[1]), pack_pair<T>(v[2], v[3]), pack_pair<T>(v[4], v[5]),
                  pack_pair<T>(v[6], v[7])};
  }
}

// What lies past the end reads the last weights again: its image is zero, or its columns are dropped.
__device__ __forceinline__ void load_weights(WeightStep& into, const uint4* weights, int column, int step) {
#pragma unroll
  for (int chunk = 0; chunk < kChunks; ++chunk) {
    const int clamped_chunk = min(column / 32 + chunk, divide_up(kColumns, 32) - 1);
    const int clamped_step = kSteps % kSplit == 0 ? step : min(step, kSteps - 1);
    const uint4* from = weights + size_t(clamped_chunk * kSteps + clamped_step) * 128 + threadIdx.x % 32;
#pragma unroll
    for (int part = 0; part < 4; ++part) into[chunk * 4 + part] = load_early(from + part * 32);
  }
}

using Sums = float[kSlabs][kChunks * 16];

__device__ __forceinline__ void multiply(Sums& sums, const ImageStep& image, const WeightStep& weights) {
#pragma unroll
  for (int half = 0; half < 2; ++half) {
#pragma unroll
    for (int slab = 0; slab < kSlabs; ++slab) {
      const uint4 &upper = image[2 * slab], &lower = image[2 * slab + 1];
      const uint4 a = half ? uint4{upper.z, lower.z, upper.w, lower.w} : uint4{upper.x, lower.x, upper.y, lower.y};
#pragma unroll
      for (int part = 0; part < 4 * kChunks; ++part) {
        const uint4& b = weights[part];
        multiply_add<T>(sums[slab] + part * 4, a, half ? b.z : b.x, half ? b.w : b.y);
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads) mma_product(const Buffers buffers, const uint4* weights) {
  let_next_kernel_start();
  prefetch_constants(buffers);
  constexpr int kColumnTiles = divide_up(kColumns, kTileColumns);
  const int lane = threadIdx.x % 32;
  const int share = threadIdx.x / 32 % kSplit;
  const unsigned tile = threadIdx.x / 32 / kSplit;
  const int first_row = blockIdx.x / kColumnTiles * kTileRows + tile / kWarpsAcross * 16 * kSlabs + lane / 4;
  const int first_column = blockIdx.x % kColumnTiles * kTileColumns + tile % kWarpsAcross * 32 * kChunks;
  const auto row_of = [&](unsigned run) { return first_row + int(run % (2 * kSlabs)) * 8; };
  const auto column_of = [&](unsigned run) { return first_column + int(run / (2 * kSlabs)) * 32 + lane % 4 * 8; };

  WeightStep weight_ring[kAhead];
#pragma unroll
  for (int i = 0; i < kAhead; ++i) load_weights(weight_ring[i], weights, first_column, i * kSplit + share);

  Window windows[2 * kSlabs];
  const Stored* source = static_cast<const Stored*>(buffers.at[kImageBuffer]) + kImageOffset +
                         band_start(min(first_column, kColumns - 1)) * kChannelPitch;
#pragma unroll
  for (int row = 0; row < 2 * kSlabs; ++row) {
    const Corner at = corner_of(kRows % kTileRows == 0 ? row_of(row) : min(row_of(row), kRows - 1));
    windows[row] = {source + (at.image * kImagePitch + at.y * kPitchY + at.x * kPitchX), at.y, at.x};
  }
  const auto load_image = [&](ImageStep& into, int step) {
    if constexpr (kGathers) {
      load_elements(into, windows, step);
    } else {
      load_vectors(into, windows, step);
    }
  };

  wait_for_inputs();
  ImageStep image_ring[kAhead];
#pragma unroll
  for (int i = 0; i < kAhead; ++i) load_image(image_ring[i], i * kSplit + share);

  // The warps that share a tile also share out its runs.
  constexpr int kOwned = divide_up(kRunsPerThread, kSplit);
  TileRun owned[kOwned];
#pragma unroll
  for (int i = 0; i < kOwned; ++i) {
    const int run = i * kSplit + share;
    if (run < kRunsPerThread) owned[i].load(buffers, row_of(run), column_of(run));
  }

  __syncwarp();  // Keeps the assembler from sinking those loads among the products, where they would wait in turn.

  Sums sums = {};
#pragma unroll(kOwnSteps <= 8 ? 8 : 1)
  for (int first = 0; first < kOwnSteps; first += kAhead) {
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      if (kOwnSteps % kAhead != 0 && first + i >= kOwnSteps) break;
      multiply(sums, image_ring[i], weight_ring[i]);
      if (const int next = first + i + kAhead; next < kOwnSteps) {
        load_image(image_ring[i], next * kSplit + share);
        load_weights(weight_ring[i], weights, first_column, next * kSplit + share);
      }
    }
  }

  extern __shared__ float4 shared[];
  float4* shares = shared + tile * kRunsPerThread * kSplit * 64 + lane;
#pragma unroll
  for (int run = 0; run < kRunsPerThread; ++run) {
    float v[8];
    take_run(sums[run / 2 % kSlabs] + run / (2 * kSlabs) * 16, run % 2, v);
    if constexpr (kSplit == 1) {
      owned[run].finish(buffers, row_of(run), column_of(run), v);
    } else {
      shares[(run * kSplit + share) * 64] = {v[0], v[1], v[2], v[3]};
      shares[(run * kSplit + share) * 64 + 32] = {v[4], v[5], v[6], v[7]};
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
