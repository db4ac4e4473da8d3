// What the plain kernels of anchors share. anchors.cpp defines their constants, and for each operand a struct with its
// element `Type`, its `buffer`, its `offset` and its strides.

using Int = long long;

template <class Operand>
__device__ const typename Operand::Type* address_of(const Buffers& buffers) {
  return static_cast<const typename Operand::Type*>(buffers.at[Operand::buffer]) + Operand::offset;
}

__device__ Result* result_of(const Buffers& buffers) { return static_cast<Result*>(buffers.at[kOutput]); }

// An element as a number to compute with.
template <class T>
__device__ T number(T x) {
  return x;
}
__device__ float number(f16 x) { return widen(x); }
__device__ float number(bf16 x) { return widen(x); }

template <class T>
__device__ void store(T& to, decltype(number(T{})) x) {
  to = x;
}
__device__ void store(f16& to, float x) { to = narrow<f16>(x); }
__device__ void store(bf16& to, float x) { to = narrow<bf16>(x); }

using Number = decltype(number(Result{}));

__device__ Int thread_number() { return (Int)blockIdx.x * kThreads + threadIdx.x; }
