// The transform by its definition, with one thread for each frequency.

__device__ void turn(float half_turns, float& sine, float& cosine) { sincospif(half_turns, &sine, &cosine); }
__device__ void turn(double half_turns, double& sine, double& cosine) { sincospi(half_turns, &sine, &cosine); }

extern "C" __global__ void __launch_bounds__(kThreads) fourier(Buffers buffers) {
  wait_for_inputs();
  const Int element = thread_number();
  if (element >= kSignals * kLength) return;
  const int frequency = element % kLength;
  const auto* x = address_of<X>(buffers) + (element - frequency) * 2;

  Number real = 0;
  Number imaginary = 0;
  for (int time = 0; time < kLength; ++time) {
    Number sine, cosine;
    turn(Number(kInverse ? 2 : -2) * (frequency * time % (int)kLength) / kLength, sine, cosine);
    real += number(x[2 * time]) * cosine - number(x[2 * time + 1]) * sine;
    imaginary += number(x[2 * time]) * sine + number(x[2 * time + 1]) * cosine;
  }
  store(result_of(buffers)[2 * element], kInverse ? real / kLength : real);
  store(result_of(buffers)[2 * element + 1], kInverse ? imaginary / kLength : imaginary);
}
