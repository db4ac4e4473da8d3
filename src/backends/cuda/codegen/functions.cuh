// The scalar functions of ops/map.h that C++ lacks, or defines differently.
namespace fused {

template <class T>
__device__ __forceinline__ T sign(T x) {
  return x > T(0) ? T(1) : x < T(0) ? T(-1) : x;
}

template <class T>
__device__ __forceinline__ T sigmoid(T x) {
  return 1 / (1 + exp(-x));
}

template <class T>
__device__ __forceinline__ T silu(T x) {
  return x / (1 + exp(-x));
}

template <class T>
__device__ __forceinline__ T softplus(T x) {
  return larger(x, T(0)) + log1p(exp(-fabs(x)));
}

template <class T>
__device__ __forceinline__ T gelu(T x) {
  return T(0.5) * x * (1 + erf(x * T(0.7071067811865476)));
}

template <class T>
__device__ __forceinline__ T gelu_tanh(T x) {
  return x * sigmoid(x * (T(1.5957691216057308) + T(0.07135481627260025) * x * x));
}

__device__ __forceinline__ float hard_swish(float x) { return x * __saturatef(x * (1.0f / 6) + 0.5f); }
__device__ __forceinline__ double hard_swish(double x) { return x * fmin(fmax(x / 6 + 0.5, 0.0), 1.0); }

template <class T>
__device__ __forceinline__ T with_sign_of_divisor(T remainder, T divisor) {
  return remainder != 0 && (remainder < T(0)) != (divisor < T(0)) ? T(remainder + divisor) : remainder;
}

// For results that end as f16 or bf16, whose rounding is at least 4.9e-4. Each is within 1e-4 of the true value,
// relatively, or else within 1e-8.
namespace quick {

constexpr float kLog2E = 1.4426950408889634f;

__device__ __forceinline__ float exp(float x) { return approximate_exp2(x * kLog2E); }
__device__ __forceinline__ float div(float a, float b) { return a * approximate_reciprocal(b); }
__device__ __forceinline__ float sigmoid(float x) { return approximate_reciprocal(1 + approximate_exp2(x * -kLog2E)); }
__device__ __forceinline__ float silu(float x) { return x * sigmoid(x); }

__device__ __forceinline__ float tanh(float x) {
  const float far = 1 - 2 * approximate_reciprocal(1 + approximate_exp2(x * (2 * kLog2E)));
  return fabs(x) < 0.01f ? x : far;  // Near 0 the subtraction cancels.
}

__device__ __forceinline__ float gelu_tanh(float x) {
  return x * approximate_reciprocal(1 + approximate_exp2(x * (-2.3022082f - 0.10294324f * (x * x))));
}

// x P(x) = relu(x) - |x| P(-|x|), where P is the normal distribution. The polynomial is a minimax fit of log2 P(-a).
__device__ __forceinline__ float gelu(float x) {
  const float a = fmin(fabs(x), 8.0f);
  const float high_terms = -0.0482384988f + a * (0.00582756408f + a * -0.000320533439f);
  return larger(x, 0.0f) -
         a * approximate_exp2(-1.00012033f + a * (-1.14917784f + a * (-0.464118452f + a * high_terms)));
}

}  // namespace quick

// These never trap, and overflow wraps.
namespace integer {

using Bits = unsigned long long;

template <class T>
constexpr bool kIsSigned = T(-1) < T(0);

template <class T>
__device__ __forceinline__ T abs(T x) {
  return x < T(0) ? T(-Bits(x)) : x;
}

template <class T>
__device__ __forceinline__ T div(T a, T b) {
  return b == 0 ? T(0) : kIsSigned<T> && b == T(-1) ? T(-Bits(a)) : T(a / b);
}

template <class T>
__device__ __forceinline__ T rem(T a, T b) {
  return b == 0 || (kIsSigned<T> && b == T(-1)) ? T(0) : T(a % b);
}

template <class T>
__device__ T pow(T base, T exponent) {
  if (exponent < T(0)) return base != 1 && base != T(-1) ? T(0) : exponent % 2 == 0 ? T(1) : base;
  Bits result = 1;
  for (Bits factor = base; exponent > 0; exponent /= 2, factor *= factor) {
    if (exponent % 2 == 1) result *= factor;
  }
  return T(result);
}

template <int Width, class T>
__device__ __forceinline__ T shift_left(T x, T by) {
  return Bits(by) >= Width ? T(0) : T(Bits(x) << by);
}

template <int Width, class T>
__device__ __forceinline__ T shift_right(T x, T by) {
  return Bits(by) >= Width ? T(x < T(0) ? -1 : 0) : T(x >> by);
}

// To fewer bits than a byte.
template <int Width, class T>
__device__ __forceinline__ T wrapped(T x) {
  return T(Bits(x) << (8 - Width)) >> (8 - Width);
}

template <class T>
__device__ __forceinline__ long long truncated(T x) {
  if (fabs(x) < T(0x1p63)) return (long long)x;
  return x != x ? 0 : x < 0 ? 1ull << 63 : x >= T(0x1p64) ? ~0ull >> 1 : Bits(x);
}

}  // namespace integer
}  // namespace fused
