// `kWorkers` threads share a line: one, or a whole block. Each totals its stretch, and then goes over it again,
// starting from the totals of the stretches before it.

constexpr Number kNeutral = kMultiplies ? 1 : 0;

__device__ Number combined(Number a, Number b) { return kMultiplies ? a * b : a + b; }

extern "C" __global__ void __launch_bounds__(kThreads) scan(Buffers buffers) {
  wait_for_inputs();
  const Int line = thread_number() / kWorkers;
  const int worker = threadIdx.x % kWorkers;
  if (line >= kOuter * kInner) return;
  const Int start = line / kInner * kLength * kInner + line % kInner;
  const auto element = [&](Int i) { return start + (kReverse ? kLength - 1 - i : i) * kInner; };
  const auto* x = address_of<X>(buffers);
  const Int stretch = (kLength + kWorkers - 1) / kWorkers;
  const Int begin = worker * stretch;
  const Int end = begin + stretch < kLength ? begin + stretch : kLength;

  Number running = kNeutral;
  if constexpr (kWorkers > 1) {
    __shared__ Number totals[kWorkers];
    Number total = kNeutral;
    for (Int i = begin; i < end; ++i) total = combined(total, number(x[element(i)]));
    totals[worker] = total;
    __syncthreads();
    for (int earlier = 0; earlier < worker; ++earlier) running = combined(running, totals[earlier]);
  }
  for (Int i = begin; i < end; ++i) {
    const Number next = combined(running, number(x[element(i)]));
    store(result_of(buffers)[element(i)], kExclusive ? running : next);
    running = next;
  }
}
