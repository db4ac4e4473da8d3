// Depthwise convolution. A thread computes kLanes channels of a patch of kPatchY by kPatchX pixels, and loads each
// pixel of the image that the patch needs once. `Word` is an unsigned type of kLanes elements.

constexpr int kPatchesY = (kOutputsY + kPatchY - 1) / kPatchY;
constexpr int kPatchesX = (kOutputsX + kPatchX - 1) / kPatchX;
constexpr int kSpanY = (kPatchY - 1) * kStrideY + (kTapsY - 1) * kDilationY + 1;
constexpr int kSpanX = (kPatchX - 1) * kStrideX + (kTapsX - 1) * kDilationX + 1;

// The tap that joins an output of the patch with a pixel of its span, or -1.
constexpr int tap_between(int output, int pixel, int stride, int dilation, int taps) {
  const int distance = pixel - output * stride;
  return distance >= 0 && distance % dilation == 0 && distance / dilation < taps ? distance / dilation : -1;
}

__device__ __forceinline__ void unpack(Word word, float (&values)[kLanes]) {
  Vector<T, kLanes> elements;
  memcpy(&elements, &word, sizeof word);
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) values[lane] = widen(elements.at[lane]);
}

extern "C" __global__ void __launch_bounds__(kThreads) depthwise(const Buffers buffers, const Word* weights) {
  let_next_kernel_start();
  prefetch_constants(buffers);
  constexpr unsigned kWords = kColumns / kLanes;
  constexpr unsigned kPatches = kBatch * kPatchesY * kPatchesX;
  const unsigned thread = blockIdx.x * kThreads + threadIdx.x;
  const unsigned patch = thread / kWords;
  if (kPatches * kWords % kThreads != 0 && patch >= kPatches) return;
  const int channel = thread % kWords * kLanes;
  const int image = patch / (kPatchesY * kPatchesX);
  const int first_y = patch / kPatchesX % kPatchesY * kPatchY;
  const int first_x = patch % kPatchesX * kPatchX;

  Word packed[kTapsY * kTapsX];
#pragma unroll
  for (int tap = 0; tap < kTapsY * kTapsX; ++tap) packed[tap] = load_early(weights + tap * kWords + thread % kWords);

  const int top = first_y * kStrideY - kPadY;
  const int left = first_x * kStrideX - kPadX;
  const T* corner = static_cast<const T*>(buffers.at[kImageBuffer]) + kImageOffset +
                    (image * kImagePitch + top * kPitchY + left * kPitchX + channel);
  const auto row_of = [&](int y, int x) {
    return (image * kOutputsY + (kOutputsY % kPatchY ? min(first_y + y, kOutputsY - 1) : first_y + y)) * kOutputsX +
           (kOutputsX % kPatchX ? min(first_x + x, kOutputsX - 1) : first_x + x);
  };
  wait_for_inputs();

  Epilogue::Loaded loaded[kPatchY][kPatchX];
#pragma unroll
  for (int i = 0; i < kPatchY * kPatchX; ++i) {
    loaded[i / kPatchX][i % kPatchX] = Epilogue::load(buffers, row_of(i / kPatchX, i % kPatchX), channel);
  }

  float sums[kPatchY][kPatchX][kLanes] = {};
#pragma unroll
  for (int down = 0; down < kSpanY; ++down) {
    float pixels[kSpanX][kLanes];
#pragma unroll
    for (int across = 0; across < kSpanX; ++across) {
      const bool present = unsigned(top + down) < kSizeY && unsigned(left + across) < kSizeX;
      unpack(present ? *reinterpret_cast<const Word*>(corner + (down * kPitchY + across * kPitchX)) : Word{},
             pixels[across]);
    }
#pragma unroll
    for (int y = 0; y < kPatchY; ++y) {
      const int tap_y = tap_between(y, down, kStrideY, kDilationY, kTapsY);
      if (tap_y < 0) continue;
#pragma unroll
      for (int tap_x = 0; tap_x < kTapsX; ++tap_x) {
        float weight[kLanes];
        unpack(packed[tap_y * kTapsX + tap_x], weight);
#pragma unroll
        for (int i = 0; i < kPatchX * kLanes; ++i) {
          const int x = i / kLanes, lane = i % kLanes;
          sums[y][x][lane] += pixels[x * kStrideX + tap_x * kDilationX][lane] * weight[lane];
        }
      }
    }
  }

#pragma unroll
  for (int i = 0; i < kPatchY * kPatchX; ++i) {
    const int y = i / kPatchX, x = i % kPatchX;
    if ((kOutputsY % kPatchY == 0 || first_y + y < kOutputsY) &&
        (kOutputsX % kPatchX == 0 || first_x + x < kOutputsX)) {
      Epilogue::finish(buffers, (image * kOutputsY + first_y + y) * kOutputsX + first_x + x, channel, sums[y][x],
                       loaded[y][x]);
    }
  }
}
