// Reductions across the threads of a block.
namespace fused {

// Leaves each thread with the combination of its partners' values. `Partners` threads lie `Stride` apart, and a block
// holds whole teams of `Stride * Partners` threads. The order is fixed, so the bits are too.
// Each `Use` has shared memory of its own, so that one barrier is enough.
template <int Use, int Stride, int Partners, int Threads, class T, int N, class Combine>
__device__ __forceinline__ void combine_partners(T (&values)[N], Combine combine) {
  constexpr int kTeam = Stride * Partners;
#pragma unroll
  for (int mask = Stride; mask < (kTeam < 32 ? kTeam : 32); mask *= 2) {
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = combine(values[i], T(__shfl_xor_sync(~0u, +values[i], mask)));
  }
  if constexpr (kTeam > 32) {
    constexpr int kSlab = Stride < 32 ? 32 : Stride;  // Threads that now hold one share of each of `Stride` results.
    constexpr int kShares = kTeam / kSlab;
    __shared__ T shares[Threads / kSlab][Stride][N];
    const unsigned thread = threadIdx.x;
    if (thread % kSlab < Stride) {
#pragma unroll
      for (int i = 0; i < N; ++i) shares[thread / kSlab][thread % Stride][i] = values[i];
    }
    __syncthreads();

    // Many shares are divided among the warp's lanes again, to keep the chain of loads short.
    constexpr int kReaders = kShares * N > 16 && kShares % (kSlab / Stride) == 0 ? kSlab / Stride : 1;
    const unsigned first = thread / kTeam * kShares + thread / Stride % kReaders;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      values[i] = shares[first][thread % Stride][i];
#pragma unroll
      for (int share = kReaders; share < kShares; share += kReaders) {
        values[i] = combine(values[i], shares[first + share][thread % Stride][i]);
      }
    }
    if constexpr (kReaders > 1) combine_partners<Use, Stride, kReaders, Threads>(values, combine);
  }
}

}  // namespace fused
