// One thread's part of a depthwise convolution: kLanes channels of a patch of kPatchY by kPatchX pixels. It reads each
// pixel that the patch needs once. `Word` is an unsigned type of kLanes elements.

constexpr int span(int outputs, int stride, int taps, int dilation) {
  return (outputs - 1) * stride + (taps - 1) * dilation + 1;
}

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

using Filter = Word[kTapsY * kTapsX];

__device__ __forceinline__ void load_filter(Filter& filter, const Word* weights, unsigned channel) {
#pragma unroll
  for (int tap = 0; tap < kTapsY * kTapsX; ++tap) {
    filter[tap] = load_early(weights + channel / kLanes + tap * (kColumns / kLanes));
  }
}

struct Patch {
  int image, y, x, channel;
  Epilogue::Loaded loaded[kPatchY * kPatchX];

  __device__ __forceinline__ int row_of(int at_y, int at_x) const {
    return (image * kOutputsY + at_y) * kOutputsX + at_x;
  }

  __device__ __forceinline__ void load_epilogue(const Buffers& buffers) {
#pragma unroll
    for (int i = 0; i < kPatchY * kPatchX; ++i) {
      const int row = row_of(min(y + i / kPatchX, kOutputsY - 1), min(x + i % kPatchX, kOutputsX - 1));
      loaded[i] = Epilogue::load(buffers, row, channel);
    }
  }

  // `pixel(down, across)` counts from the corner of the patch's first window.
  template <class Pixel>
  __device__ __forceinline__ void compute(const Buffers& buffers, const Filter& filter, Pixel pixel) const {
    constexpr int kSpanX = span(kPatchX, kStrideX, kTapsX, kDilationX);
    float sums[kPatchY][kPatchX][kLanes] = {};
#pragma unroll
    for (int down = 0; down < span(kPatchY, kStrideY, kTapsY, kDilationY); ++down) {
      float pixels[kSpanX][kLanes];
#pragma unroll
      for (int across = 0; across < kSpanX; ++across) unpack(pixel(down, across), pixels[across]);
#pragma unroll
      for (int line = 0; line < kPatchY; ++line) {
        const int tap_y = tap_between(line, down, kStrideY, kDilationY, kTapsY);
        if (tap_y < 0) continue;
#pragma unroll
        for (int tap_x = 0; tap_x < kTapsX; ++tap_x) {
          float weight[kLanes];
          unpack(filter[tap_y * kTapsX + tap_x], weight);
#pragma unroll
          for (int i = 0; i < kPatchX * kLanes; ++i) {
            const int column = i / kLanes, lane = i % kLanes;
            sums[line][column][lane] += pixels[column * kStrideX + tap_x * kDilationX][lane] * weight[lane];
          }
        }
      }
    }

#pragma unroll
    for (int i = 0; i < kPatchY * kPatchX; ++i) {
      const int line = i / kPatchX, column = i % kPatchX;
      if ((kOutputsY % kPatchY == 0 || y + line < kOutputsY) && (kOutputsX % kPatchX == 0 || x + column < kOutputsX)) {
        Epilogue::finish(buffers, row_of(y + line, x + column), channel, sums[line][column], loaded[i]);
      }
    }
  }
};
