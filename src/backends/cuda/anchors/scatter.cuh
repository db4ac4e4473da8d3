// Each element of the result belongs to one of the `kWorkers` threads of its line, which copies it and then applies
// its updates in order. So no atomics are needed, and every run gives the same bits.
// `first_update(buffers, line)` comes before this file: where the line's indices and updates begin, or -1 if it has
// none.

extern "C" __global__ void __launch_bounds__(kThreads) scatter(Buffers buffers) {
  wait_for_inputs();
  const Int worker = thread_number() / kInner % kWorkers;
  const Int outer = thread_number() / kInner / kWorkers;
  const Int inner = thread_number() % kInner;
  if (outer >= kOuter) return;
  const Int start = outer * kLength * kInner + inner;
  const auto* x = address_of<X>(buffers) + start;
  Result* result = result_of(buffers) + start;
  for (Int at = worker; at < kLength; at += kWorkers) result[at * kInner] = x[at * kInner];

  const Int first = first_update(buffers, outer * kInner + inner);
  if (first < 0) return;
  for (Int i = 0; i < kUpdates; ++i) {
    Int at = (Int)address_of<Indices>(buffers)[first + i * kUpdateStride];
    if (at < 0) at += kLength;
    if (at < 0 || at >= kLength) {
      *buffers.fault = buffers.fault_code;
    } else if ((at & (kWorkers - 1)) == worker) {
      const Number old = number(result[at * kInner]);
      const Number update = number(address_of<Updates>(buffers)[first + i * kUpdateStride]);
      store(result[at * kInner], combined(old, update));
    }
  }
}
