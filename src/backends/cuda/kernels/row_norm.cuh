// The norm of a product's rows, taken from the stages as they pass. Centring is folded into the weights, so a factor
// for each row is all that is left.

// For a warp's 16 rows. The tensor cores do the adding: the squares are the diagonal of the rows times themselves.
struct RowNorm {
  float sums[4] = {};
  float upper_squares[4] = {};
  float lower_squares[4] = {};

  // The order within a row does not matter, so the swizzle is ignored.
  __device__ __forceinline__ void add(const char* rows) {
    constexpr unsigned kOnes = kIsSame<T, f16> ? 0x3c003c00 : 0x3f803f80;
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const char* from = rows + lane / 4 * 128 + (lane % 8 ^ half * 4) * 16;
      const uint4 upper = *reinterpret_cast<const uint4*>(from);
      const uint4 lower = *reinterpret_cast<const uint4*>(from + 1024);
#pragma unroll
      for (int part = 0; part < 2; ++part) {
        const uint4 a = part ? uint4{upper.z, lower.z, upper.w, lower.w} : uint4{upper.x, lower.x, upper.y, lower.y};
        if constexpr (kCentres) multiply_add<T>(sums, a, kOnes, kOnes);
        multiply_add<T>(upper_squares, a, a.x, a.z);
        multiply_add<T>(lower_squares, a, a.y, a.w);
      }
    }
  }

  __device__ __forceinline__ float factor(int lower_half) const {
    const int row = threadIdx.x % 32 / 4;
    const float* squares = lower_half ? lower_squares + 2 : upper_squares;
    const float power = __shfl_sync(~0u, row % 2 ? squares[1] : squares[0], row * 4 + row / 2) * (1.f / kChannels);
    const float mean = sums[lower_half * 2] * (1.f / kChannels);
    return rsqrtf(larger(power - mean * mean, 0.f) + kEpsilon);
  }
};
