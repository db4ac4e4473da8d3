// SplitMix64, so that a seed gives the reference evaluator's numbers.

using Bits = unsigned long long;

__device__ Bits random_bits(Bits seed, Bits position) {
  Bits bits = seed + (position + 1) * 0x9e3779b97f4a7c15ull;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ull;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebull;
  return bits ^ (bits >> 31);
}

__device__ double fraction(Bits bits, int digits) { return (double)(bits >> (64 - digits)) / (double)(1ull << digits); }

// A replayed graph has the same arguments each time, so fresh numbers must come from the GPU's own clocks.
__device__ Bits fresh_seed() {
  Bits nanoseconds = 0;
#ifdef __CUDA_ARCH__
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  nanoseconds = random_bits(nanoseconds, clock64());
#endif
  return nanoseconds;
}

extern "C" __global__ void __launch_bounds__(kThreads) random_numbers(Buffers buffers) {
  wait_for_inputs();
  const Int i = thread_number();
  if (i >= kCount) return;
  const Bits bits = random_bits(random_bits(kSeeded ? kSeed : fresh_seed(), 0), i);
  const double value =
      kNormal ? sqrt(-2 * log(1 - fraction(bits, 32))) * cospi(2 * fraction(bits << 32, 32)) : fraction(bits, kDigits);
  store(result_of(buffers)[i], (Number)value);
}
