// What every kernel begins with. It includes no header, since parsing one would take longer than the kernel.

struct f16 {
  unsigned short bits;
};
struct bf16 {
  unsigned short bits;
};

// One aligned access, or several of 16 bytes each. N is a power of two.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
  T at[N];
};

// Rounds to nearest even.
template <class T>
__device__ T narrow(float x);
template <class T>
__device__ unsigned pack_pair(float low, float high);

// The instructions that C++ cannot spell. Tests that run kernels on the host define their own.
#ifdef __CUDA_ARCH__

__device__ __forceinline__ void wait_for_inputs() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

__device__ __forceinline__ void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ __forceinline__ float widen(f16 x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}

template <>
__device__ __forceinline__ f16 narrow<f16>(float x) {
  f16 half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(x));
  return half;
}

__device__ __forceinline__ float approximate_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ __forceinline__ float approximate_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

#else

void wait_for_inputs();
void let_next_kernel_start();
float widen(f16 x);
template <>
f16 narrow<f16>(float x);
float approximate_exp2(float x);
float approximate_reciprocal(float x);

#endif

#if __CUDA_ARCH__ >= 800

template <>
__device__ __forceinline__ bf16 narrow<bf16>(float x) {
  bf16 half;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(half.bits) : "f"(x));
  return half;
}

template <>
__device__ __forceinline__ unsigned pack_pair<f16>(float low, float high) {
  unsigned pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

template <>
__device__ __forceinline__ unsigned pack_pair<bf16>(float low, float high) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

// NaN wins in both.
__device__ __forceinline__ float larger(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

__device__ __forceinline__ float smaller(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

#else

template <>
__device__ __forceinline__ bf16 narrow<bf16>(float x) {
  const unsigned bits = __float_as_uint(x);
  return {(unsigned short)((x != x ? bits | 0x400000u : bits + 0x7fffu + (bits >> 16 & 1u)) >> 16)};
}

template <class T>
__device__ __forceinline__ unsigned pack_pair(float low, float high) {
  return narrow<T>(low).bits | (unsigned)narrow<T>(high).bits << 16;
}

#endif

template <>
__device__ __forceinline__ float narrow<float>(float x) {
  return x;
}

__device__ __forceinline__ float widen(float x) { return x; }
__device__ __forceinline__ float widen(bf16 x) { return __uint_as_float((unsigned)x.bits << 16); }

template <class T>
__device__ __forceinline__ float2 unpack_pair(unsigned pair) {
  return {widen(T{(unsigned short)pair}), widen(T{(unsigned short)(pair >> 16)})};
}

template <>
__device__ __forceinline__ float2 unpack_pair<bf16>(unsigned pair) {
  return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000u)};
}

template <class T>
__device__ __forceinline__ T larger(T a, T b) {
  return a > b || a != a ? a : b;
}

template <class T>
__device__ __forceinline__ T smaller(T a, T b) {
  return a < b || a != a ? a : b;
}

// The piece of work that comes `index`th of `count`. See Launch::backwards.
template <class Buffers>
__device__ __forceinline__ unsigned in_turn(const Buffers& buffers, unsigned index, unsigned count) {
  return buffers.backwards ? count - 1 - index : index;
}
