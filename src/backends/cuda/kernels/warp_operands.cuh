// A product of 16 * kSlabs rows by 32 * kChunks columns, for which one warp loads its operands straight into registers.
//
// A step covers 32 positions of the depth. Their order does not matter so long as both factors agree, so each thread
// takes eight that it can load at once, and the weights are packed to match.

constexpr int kTaps = kTapsY * kTapsX;
constexpr int kDepth = kTaps * kChannels;
constexpr int kRunsPerThread = 2 * kSlabs * kChunks;

struct Window {
  const Stored* corner;
  int y, x;

  __device__ __forceinline__ bool covers(int down, int across) const {
    return (!kIsPaddedY || unsigned(y + down) < kSizeY) && (!kIsPaddedX || unsigned(x + across) < kSizeX);
  }
};

__device__ __forceinline__ Window window_of(const Buffers& buffers, int row, int column) {
  const Corner at = corner_of(row);
  const Stored* image = static_cast<const Stored*>(buffers.at[kImageBuffer]) + kImageOffset;
  const int channel = band_start(min(column, kColumns - 1));
  return {image + (at.image * kImagePitch + at.y * kPitchY + at.x * kPitchX + channel * kChannelPitch), at.y, at.x};
}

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
  for (int row = 0; row < 2 * kSlabs; ++row) image[row] = pack_run(values[row]);
}

__device__ __forceinline__ void load_image(ImageStep& image, const Window (&windows)[2 * kSlabs], unsigned step) {
  if constexpr (kGathers) {
    load_elements(image, windows, step);
  } else {
    load_vectors(image, windows, step);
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

__device__ __forceinline__ void take_run(const Sums& sums, int run, float (&values)[8]) {
  take_run(sums[run / 2 % kSlabs] + run / (2 * kSlabs) * 16, run % 2, values);
}
