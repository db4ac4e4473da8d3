// One warp for each query. It takes 32 keys at a time, one for each lane, and keeps a running softmax.

constexpr unsigned kAllLanes = 0xffffffffu;
constexpr int kValuesPerLane = (kValueDepth + 31) / 32;

extern "C" __global__ void __launch_bounds__(kThreads) plain_attention(Buffers buffers) {
  wait_for_inputs();
  const Int row = thread_number() / 32;
  const int lane = threadIdx.x % 32;
  if (row >= kBatch * kQueries * kHeads) return;
  const Int head = row % kHeads;
  const Int query = row / kHeads % kQueries;
  const Int batch = row / kHeads / kQueries;
  const Int key_head = head / (kHeads / kKeyHeads);
  const auto* q = address_of<Q>(buffers) + batch * Q::stride0 + query * Q::stride1 + head * Q::stride2;
  const auto* k = address_of<K>(buffers) + batch * K::stride0 + key_head * K::stride2;
  const auto* v = address_of<V>(buffers) + batch * V::stride0 + key_head * V::stride2;
  const auto* mask =
      address_of<Mask>(buffers) + batch % kMaskPeriod * Mask::stride0 + head * Mask::stride1 + query * Mask::stride2;

  const float minus_infinity = __uint_as_float(0xff800000u);
  const Int keys = kCausal && query < kKeys ? query + 1 : kKeys;
  float peak = minus_infinity;
  float total = 0;
  float sums[kValuesPerLane] = {};
  for (Int first = 0; first < keys; first += 32) {
    const Int key = first + lane;
    float score = minus_infinity;
    if (key < keys) {
      score = 0;
      for (int d = 0; d < kDepth; ++d)
        score += number(q[d * Q::stride3]) * number(k[key * K::stride1 + d * K::stride3]);
      score *= (float)kScale;
      if (kHasMask) score += (float)number(mask[key * Mask::stride3]);
    }

    float new_peak = fmaxf(peak, score);
    for (int step = 16; step > 0; step /= 2) new_peak = fmaxf(new_peak, __shfl_xor_sync(kAllLanes, new_peak, step));
    const float shift = new_peak == minus_infinity ? 0.0f : new_peak;
    const float decay = expf(peak - shift);
    const float weight = expf(score - shift);
    peak = new_peak;

    total *= decay;
#pragma unroll
    for (int i = 0; i < kValuesPerLane; ++i) sums[i] *= decay;
    for (int other = 0; other < 32 && first + other < keys; ++other) {
      const float its_weight = __shfl_sync(kAllLanes, weight, other);
      total += its_weight;
#pragma unroll
      for (int i = 0; i < kValuesPerLane; ++i) {
        const int d = i * 32 + lane;
        if (d < kValueDepth) sums[i] += its_weight * number(v[(first + other) * V::stride1 + d * V::stride3]);
      }
    }
  }

#pragma unroll
  for (int i = 0; i < kValuesPerLane; ++i) {
    const int d = i * 32 + lane;
    if (d < kValueDepth)
      store(result_of(buffers)[row * kValueDepth + d], kZeroMaskedRows && total == 0 ? 0.0f : sums[i] / total);
  }
}
