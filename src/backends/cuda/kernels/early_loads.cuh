// Loads of weights that the compiler leaves where they are written. It would sink an ordinary one to its first use,
// below `wait_for_inputs()`, and the time that the last kernel still runs would be wasted.

__device__ __forceinline__ uint4 load_early(const uint4* from) {
  uint4 v;
  asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from));
  return v;
}

__device__ __forceinline__ uint2 load_early(const uint2* from) {
  uint2 v;
  asm volatile("ld.global.v2.u32 {%0, %1}, [%2];" : "=r"(v.x), "=r"(v.y) : "l"(from));
  return v;
}

__device__ __forceinline__ unsigned load_early(const unsigned* from) {
  unsigned v;
  asm volatile("ld.global.u32 %0, [%1];" : "=r"(v) : "l"(from));
  return v;
}

__device__ __forceinline__ unsigned short load_early(const unsigned short* from) {
  unsigned short v;
  asm volatile("ld.global.u16 %0, [%1];" : "=h"(v) : "l"(from));
  return v;
}

// Asks L2 for as many of the first `count` lines as the grid has threads.
__device__ __forceinline__ void prefetch_lines(const void* from, unsigned count) {
  const unsigned line = blockIdx.x * blockDim.x + threadIdx.x;
  if (line < count) asm volatile("prefetch.global.L2 [%0];" ::"l"(static_cast<const char*>(from) + line * 128));
}
