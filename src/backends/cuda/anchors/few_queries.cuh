// Attention for one step of decoding: a block for each query of each head. Teams of kLanes threads share out the keys,
// a thread holds eight elements of the depth, and each team keeps a running softmax of its own.

constexpr int kLanes = kDepth <= 64 && kValueDepth <= 64 ? 8 : 16;
constexpr int kTeams = kThreads / kLanes;
constexpr int kAhead = 4;  // Keys that a team loads before it uses one.
using Piece = Vector<Result, 8>;

__device__ __forceinline__ float minus_infinity() { return __uint_as_float(0xff800000u); }
__device__ __forceinline__ float base_of(float peak) { return peak == minus_infinity() ? 0.0f : peak; }

extern "C" __global__ void __launch_bounds__(kThreads, 1) few_queries(const __grid_constant__ Buffers buffers) {
  const int head = blockIdx.x % kHeads;
  const int query = int(blockIdx.x / kHeads) % int(kQueries);
  const int batch = int(blockIdx.x / kHeads) / int(kQueries);
  const int key_head = head / (kHeads / kKeyHeads);
  const int team = threadIdx.x / kLanes;
  const int column = threadIdx.x % kLanes * 8;
  const auto* q = (const Result*)buffers.at[kQBuffer] + kQOffset + batch * kQStride0 + query * kQStride1 +
                  head * kQStride2 + (column < kDepth ? column : 0);
  const auto* k = (const Result*)buffers.at[kKBuffer] + kKOffset + batch * kKStride0 + key_head * kKStride2 +
                  (column < kDepth ? column : 0);
  const auto* v = (const Result*)buffers.at[kVBuffer] + kVOffset + batch * kVStride0 + key_head * kVStride2 +
                  (column < kValueDepth ? column : 0);
  const auto* mask = (const MaskType*)buffers.at[kMaskBuffer] + kMaskOffset + batch % int(kMaskPeriod) * kMaskStride0 +
                     head * kMaskStride1 + query * kMaskStride2;
  const int keys = kCausal && query < kKeys ? query + 1 : int(kKeys);

  wait_for_inputs();
  const Piece own = *(const Piece*)q;
  float peak = minus_infinity();
  float total = 0;
  float sums[8] = {};
  for (int first = 0; first < keys; first += kTeams * kAhead) {
    Piece key_pieces[kAhead], value_pieces[kAhead];
    float scores[kAhead];
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      const int key = smaller(first + i * kTeams + team, keys - 1);
      key_pieces[i] = *(const Piece*)(k + key * kKStride1);
      value_pieces[i] = *(const Piece*)(v + key * kVStride1);
      scores[i] = kHasMask ? number(mask[key * kMaskStride3]) : 0.0f;
    }

    float new_peak = peak;
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      float product = 0;
#pragma unroll
      for (int d = 0; d < 8; ++d) product += number(own.at[d]) * number(key_pieces[i].at[d]);
      if (column >= kDepth) product = 0;
#pragma unroll
      for (int step = kLanes / 2; step > 0; step /= 2) product += __shfl_xor_sync(~0u, product, step);
      scores[i] = first + i * kTeams + team < keys ? product * (float)kScale + scores[i] : minus_infinity();
      new_peak = fmaxf(new_peak, scores[i]);
    }

    const float decay = expf(peak - base_of(new_peak));
    peak = new_peak;
    total *= decay;
#pragma unroll
    for (int d = 0; d < 8; ++d) sums[d] *= decay;
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      const float weight = expf(scores[i] - base_of(peak));
      total += weight;
#pragma unroll
      for (int d = 0; d < 8; ++d) sums[d] += weight * number(value_pieces[i].at[d]);
    }
  }

  __shared__ float peaks[kTeams], totals[kTeams], shares[kTeams][kLanes * 8];
  if (column == 0) peaks[team] = peak, totals[team] = total;
#pragma unroll
  for (int d = 0; d < 8; ++d) shares[team][column + d] = sums[d];
  __syncthreads();
  if (threadIdx.x >= kValueDepth) return;

  for (int other = 0; other < kTeams; ++other) peak = fmaxf(peak, peaks[other]);
  float sum = total = 0;
  for (int other = 0; other < kTeams; ++other) {
    const float weight = expf(peaks[other] - base_of(peak));
    total += weight * totals[other];
    sum += weight * shares[other][threadIdx.x];
  }
  store(result_of(buffers)[(Int)blockIdx.x * kValueDepth + threadIdx.x],
        kZeroMaskedRows && total == 0 ? 0.0f : sum / total);
}
