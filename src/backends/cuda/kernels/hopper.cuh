// Hopper's asynchronous instructions. Addresses in shared memory are 32-bit offsets.

struct alignas(64) TensorMap {
  char opaque[128];
};

extern __shared__ __align__(1024) char shared[];

__device__ __forceinline__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// The compiler keeps what follows from these two in uniform registers, which the copy engine takes its operands from.
__device__ __forceinline__ int uniform_warp_index() { return __shfl_sync(~0u, threadIdx.x / 32, 0); }

__device__ __forceinline__ bool is_elected() {
  unsigned elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected;
}

template <int Count>
__device__ __forceinline__ void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count>
__device__ __forceinline__ void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

// Clusters.

__device__ __forceinline__ void sync_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

__device__ __forceinline__ unsigned in_block(unsigned address, unsigned rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

// Stores to another block's memory, and counts the bytes on its barrier.
__device__ __forceinline__ void send(unsigned to, const float* four, unsigned barrier) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];"
               :
               : "r"(to), "f"(four[0]), "f"(four[1]), "f"(four[2]), "f"(four[3]), "r"(barrier)
               : "memory");
}

// Barriers in shared memory.

__device__ __forceinline__ void create_barrier(unsigned barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

__device__ __forceinline__ void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ __forceinline__ void arrive(unsigned barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

__device__ __forceinline__ void arrive_in_block(unsigned barrier, unsigned rank) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(barrier, rank)) : "memory");
}

__device__ __forceinline__ void arrive_expecting(unsigned barrier, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

__device__ __forceinline__ void wait_for_phase(unsigned barrier, unsigned phase) {
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }"
               :
               : "r"(barrier), "r"(phase & 1)
               : "memory");
}

// Buffers that are filled and emptied in rotation.
template <int Count, int Bytes, int At, int BarriersAt>
struct Ring {
  unsigned slot = 0;
  unsigned lap = 0;

  __device__ __forceinline__ unsigned address() const { return shared_address(shared) + At + slot * Bytes; }
  __device__ __forceinline__ unsigned filled() const { return shared_address(shared) + BarriersAt + slot * 16; }
  __device__ __forceinline__ unsigned emptied() const { return filled() + 8; }

  // Thread i makes the barriers of slot i. Each of `warps` releases a slot.
  static __device__ __forceinline__ void create(int warps) {
    if (threadIdx.x >= Count) return;
    create_barrier(Ring{threadIdx.x}.filled(), 1);
    create_barrier(Ring{threadIdx.x}.emptied(), warps);
    publish_barriers();
  }

  __device__ __forceinline__ void advance() {
    if (++slot == Count) slot = 0, ++lap;
  }

  // A new barrier counts the phase before its first as complete, so the first lap does not wait.
  __device__ __forceinline__ void begin_filling() const {
    wait_for_phase(emptied(), lap + 1);
    arrive_expecting(filled(), Bytes);
  }

  __device__ __forceinline__ void release() {
    if (threadIdx.x % 32 == 0) arrive(emptied());
    advance();
  }
};

// Named barriers, for one part of a block to let another go on.

__device__ __forceinline__ void wait_for_turn(int name, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

__device__ __forceinline__ void pass_turn(int name, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

// The copy engine. Each copy counts its bytes on `barrier`.

__device__ __forceinline__ void prefetch(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

__device__ __forceinline__ void prefetch_to_l2(const void* from, unsigned bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes) : "memory");
}

__device__ __forceinline__ void copy_bytes(unsigned to, const void* from, unsigned bytes, unsigned barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
               :
               : "r"(to), "l"(from), "r"(bytes), "r"(barrier)
               : "memory");
}

__device__ __forceinline__ void copy_bytes_to_pair(unsigned to, const void* from, unsigned bytes, unsigned barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], %2, [%3], %4;"
      :
      : "r"(to), "l"(from), "r"(bytes), "r"(barrier), "h"((unsigned short)3)
      : "memory");
}

__device__ __forceinline__ void copy_tile(unsigned to, const TensorMap& map, int column, int row, unsigned barrier) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
               :
               : "r"(to), "l"(&map), "r"(column), "r"(row), "r"(barrier)
               : "memory");
}

// Whole rows, out of [batch, head, row, column].
__device__ __forceinline__ void copy_tile(unsigned to, const TensorMap& map, int row, int head, int batch,
                                          unsigned barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, %2, %3, %4}], [%5];"
      :
      : "r"(to), "l"(&map), "r"(row), "r"(head), "r"(batch), "r"(barrier)
      : "memory");
}

// One tap of consecutive windows, from the one whose corner is at (image, y, x) on.
__device__ __forceinline__ void copy_windows(unsigned to, const TensorMap& map, int channel, int x, int y, int image,
                                             unsigned short tap_x, unsigned short tap_y, unsigned barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};"
      :
      : "r"(to), "l"(&map), "r"(channel), "r"(x), "r"(y), "r"(image), "r"(barrier), "h"(tap_x), "h"(tap_y)
      : "memory");
}

// The tensor cores.

// A matrix in rows of 128 bytes, swizzled in groups of eight rows.
__device__ __forceinline__ unsigned long long matrix_at(unsigned address) {
  return (address & 0x3ffff) >> 4 | 1ull << 16 | 64ull << 32 | 1ull << 62;
}

__device__ __forceinline__ void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ __forceinline__ void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Pending>
__device__ __forceinline__ void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Keeps the compiler from moving work on these registers across the beginning of products, or the wait for them.
__device__ __forceinline__ void pin(uint4& v) {
  asm volatile("" : "+r"(v.x), "+r"(v.y), "+r"(v.z), "+r"(v.w)::"memory");
}

// Two left factors of 16 channels, out of a thread's runs of eight in an upper and a lower row.
__device__ __forceinline__ void as_left_factors(const uint4& upper, const uint4& lower, uint4* factors) {
  pin(factors[0] = {upper.x, lower.x, upper.y, lower.y});
  pin(factors[1] = {upper.z, lower.z, upper.w, lower.w});
}

template <int Count>
__device__ __forceinline__ void pin(float (&sums)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}
