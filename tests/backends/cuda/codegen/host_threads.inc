// Just enough of CUDA to run generated kernels on an x86-64 or aarch64 host. The threads of a block are fibers.
#include <math.h>

#include <bit>
#include <cstdlib>

#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static

struct alignas(16) uint4 { unsigned x, y, z, w; };
struct alignas(8) uint2 { unsigned x, y; };
struct float2 { float x, y; };
static struct { unsigned x; } threadIdx, blockIdx;

template <class T> T __ldg(const T* from) { return *from; }
template <class T> T rsqrt(T x) { return 1 / sqrt(x); }
inline unsigned __float_as_uint(float x) { return std::bit_cast<unsigned>(x); }
inline float __uint_as_float(unsigned x) { return std::bit_cast<float>(x); }
inline long long __double_as_longlong(double x) { return std::bit_cast<long long>(x); }
inline double __longlong_as_double(long long x) { return std::bit_cast<double>(x); }
inline float __saturatef(float x) { return x > 0 ? fmin(x, 1.0f) : 0; }

namespace fibers {

constexpr int kMostThreads = 1024;
constexpr int kStackWords = 16 << 10;

// swapcontext() would make a system call for each switch.
extern "C" void switch_stack(void** save, void* resume);
#if defined(__aarch64__)
constexpr int kSavedWords = 20, kReturnWord = 11;
asm(".text; switch_stack: sub sp, sp, 160; stp x19, x20, [sp]; stp x21, x22, [sp, 16]; stp x23, x24, [sp, 32];"
    "stp x25, x26, [sp, 48]; stp x27, x28, [sp, 64]; stp x29, x30, [sp, 80]; stp d8, d9, [sp, 96];"
    "stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]; mov x2, sp; str x2, [x0]; mov sp, x1;"
    "ldp x19, x20, [sp]; ldp x21, x22, [sp, 16]; ldp x23, x24, [sp, 32]; ldp x25, x26, [sp, 48];"
    "ldp x27, x28, [sp, 64]; ldp x29, x30, [sp, 80]; ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112];"
    "ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]; add sp, sp, 160; ret");
#else
constexpr int kSavedWords = 8, kReturnWord = 6;
asm(".text; switch_stack: push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15; mov %rsp, (%rdi);"
    "mov %rsi, %rsp; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
#endif

alignas(16) static void* stacks[kMostThreads][kStackWords];
static void* suspended[kMostThreads];  // Null once a thread has ended.
static void* scheduler;
static void (*kernel)(const void*);
static const void* parameters;
static unsigned threads;
static bool has_progressed;

struct Barrier {
  unsigned arrived, round;

  void wait(unsigned expected) {
    const unsigned mine = round;
    has_progressed = true;
    if (++arrived == expected) arrived = 0, ++round;
    while (round == mine) switch_stack(&suspended[threadIdx.x], scheduler);
  }
};
static Barrier block_barrier, warp_barriers[kMostThreads / 32];

static void start() {
  kernel(parameters);
  has_progressed = true;
  void* unused;
  suspended[threadIdx.x] = nullptr;
  switch_stack(&unused, scheduler);
}

// Each warp runs as far as it can before the next, so that a missing barrier shows.
static void run_block() {
  for (unsigned thread = 0; thread < threads; ++thread) {
    stacks[thread][kStackWords - kSavedWords + kReturnWord] = (void*)start;
    suspended[thread] = &stacks[thread][kStackWords - kSavedWords];
  }
  for (bool is_running = true; is_running;) {
    is_running = false;
    for (unsigned warp = 0; warp * 32 < threads; ++warp) {
      do {
        has_progressed = false;
        for (threadIdx.x = warp * 32; threadIdx.x < warp * 32 + 32 && threadIdx.x < threads; ++threadIdx.x) {
          if (suspended[threadIdx.x]) switch_stack(&scheduler, suspended[threadIdx.x]);
        }
        is_running |= has_progressed;
      } while (has_progressed);
    }
  }
  for (unsigned thread = 0; thread < threads; ++thread) {
    if (suspended[thread]) abort();  // A deadlock.
  }
}

}  // namespace fibers

inline void __syncthreads() { fibers::block_barrier.wait(fibers::threads); }

template <class T>
T __shfl_xor_sync(unsigned, T value, int mask) {
  static T values[fibers::kMostThreads];
  values[threadIdx.x] = value;
  fibers::warp_barriers[threadIdx.x / 32].wait(32);
  value = values[threadIdx.x ^ mask];
  fibers::warp_barriers[threadIdx.x / 32].wait(32);
  return value;
}

extern "C" void launch(void (*kernel)(const void*), const void* parameters, unsigned blocks, unsigned threads) {
  fibers::kernel = kernel, fibers::parameters = parameters, fibers::threads = threads;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) fibers::run_block();
}

// PRELUDE

void wait_for_inputs() {}
void let_next_kernel_start() {}
float widen(f16 x) { return std::bit_cast<_Float16>(x); }
template <> f16 narrow<f16>(float x) { return std::bit_cast<f16>((_Float16)x); }
float approximate_exp2(float x) { return exp2(x); }
float approximate_reciprocal(float x) { return 1 / x; }
