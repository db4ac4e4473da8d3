// A product whose image is never stored: a generated `Prologue` computes it in the registers that the tensor cores
// read. A block keeps the weights of its columns in shared memory, and each of its warpgroups takes 64 rows at a time.

constexpr int kSteps = divide_up(kChannels, 32);
constexpr int kDepthBlocks = divide_up(kChannels, 64);
constexpr int kWeightBytes = kTileColumns * 128;
constexpr int kColumnTiles = divide_up(kColumns, kTileColumns);
constexpr int kSlabs = divide_up(kRows, 64);
static_assert(kDepthBlocks * (kWeightBytes + 8) == kSharedBytes);

__device__ __forceinline__ unsigned weights_at(int block) { return shared_address(shared) + block * kWeightBytes; }
__device__ __forceinline__ unsigned filled(int block) { return weights_at(kDepthBlocks) + block * 8; }

// Past the last channel the weights are zero, so any will do.
__device__ __forceinline__ int channel_of(int step) {
  const int channel = step * 32 + int(threadIdx.x % 4) * 8;
  return kChannels % 32 == 0 ? channel : min(channel, kChannels - 8);
}

// A thread's two rows of a slab, with the loads of kAhead steps in flight.
struct Image {
  int row;
  int rows[2];  // Held within the image.
  Prologue::Loaded ring[kAhead];

  __device__ __forceinline__ void load(const Buffers& buffers, int slot, int step) {
    ring[slot] = Prologue::load(buffers, rows, channel_of(step));
  }

  __device__ __forceinline__ void begin(const Buffers& buffers, unsigned slab) {
    row = in_turn(buffers, slab, kSlabs) * 64 + threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4;
    rows[0] = min(row, kRows - 1), rows[1] = min(row + 8, kRows - 1);
#pragma unroll
    for (int step = 0; step < kAhead; ++step) load(buffers, step, step);
  }
};

// Each step's image is computed while the tensor cores still work on the last. It is packed only afterwards, as the
// assembler lets no instruction write a factor's registers before then.
__device__ __forceinline__ void multiply(const Buffers& buffers, Image& image, float (&sums)[kTileColumns / 2]) {
#pragma unroll 1
  for (int first = 0; first < kSteps; first += kAhead) {
#pragma unroll
    for (int slot = 0; slot < kAhead; ++slot) {
      const int step = first + slot;
      if (kSteps % kAhead != 0 && step >= kSteps) break;
      float values[16];
      Prologue::finish(image.rows, channel_of(step), image.ring[slot], values);
      if (step + kAhead < kSteps) image.load(buffers, slot, step + kAhead);
      wait_for_phase(filled(step / 2), 0);
      wait_for_products<0>();
      pin(values);
      uint4 factors[2];
      as_left_factors(pack_run(values), pack_run(values + 8), factors);
      begin_products();
#pragma unroll
      for (int half = 0; half < 2; ++half)
        multiply_async(sums, factors[half], matrix_at(weights_at(step / 2)) + step % 2 * 4 + half * 2, step + half > 0);
      commit_products();
    }
  }
  wait_for_products<0>();
  pin(sums);
}

extern "C" __global__ void __launch_bounds__(128 * kWarpgroups, 1)
    mapped_product(const __grid_constant__ Buffers buffers, const char* weights) {
  let_next_kernel_start();
  prefetch_constants(buffers);
  const int column = blockIdx.x % kColumnTiles * kTileColumns;
  if (threadIdx.x < kDepthBlocks) {
    create_barrier(filled(threadIdx.x), 1);
    publish_barriers();
  }
  __syncthreads();
  const int warp = uniform_warp_index();
  if (warp == 0 && is_elected()) {
#pragma unroll 1
    for (int block = 0; block < kDepthBlocks; ++block) {
      arrive_expecting(filled(block), kWeightBytes);
      copy_bytes(weights_at(block), weights + (block * divide_up(kColumns, 32) * 32 + column) * 128, kWeightBytes,
                 filled(block));
    }
  }
  __syncwarp();
  wait_for_inputs();

  // The first warpgroup always has a slab, so the block outlasts its copies.
  constexpr unsigned kBlocksDown = kGrid / kColumnTiles;
  unsigned slab = warp / 4 * kBlocksDown + blockIdx.x / kColumnTiles;
  Image image;
  if (slab < kSlabs) image.begin(buffers, slab);
#pragma unroll 1
  while (slab < kSlabs) {
    float sums[kTileColumns / 2];
    multiply(buffers, image, sums);
    const int row = image.row;
    slab += kWarpgroups * kBlocksDown;
    if (kWarpgroups * kBlocksDown < kSlabs && slab < kSlabs) image.begin(buffers, slab);
    finish_slab<64, kTileColumns, 2>(buffers, row, column, sums);
    if constexpr (kWarpgroups * kBlocksDown >= kSlabs) break;
  }
}
