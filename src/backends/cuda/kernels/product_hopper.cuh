// Products and convolutions on Hopper's tensor cores. HopperTiling, in hopper_tiling.h, explains the constants.
//
// One thread has the copy engine fill a ring of stages, each with 64 channels of the image and of the weights.
// Teams of warpgroups take the block's tiles in turn, so that one team's epilogue runs beside the next one's products.

#ifdef HAS_ADDEND
using Factors = TwoTerms<Term, addend::Term>;
#else
using Factors = Term;
#endif

constexpr int kTileRows = 64 * kSlabs * kWarpgroups;
constexpr int kTeamWarps = 4 * kWarpgroups;
constexpr int kDepthBlocks = Factors::kBlocks;
constexpr int kColumnTiles = divide_up(kColumns, kTileColumns);

// A job is what a cluster does at one time: a tile, or one tile above another for a pair.
constexpr int kClusterSize = kPair * kSplit;
constexpr int kClusters = kGrid / kClusterSize;
constexpr int kJobs = divide_up(kRows / kOutputsX * kLineRows, kTileRows* kPair) * kColumnTiles;
constexpr bool kStagesAreReused = divide_up(kJobs, kClusters) * divide_up(kDepthBlocks, kSplit) > kStages;

constexpr int kRunsPerThread = kSlabs * 2 * kTileColumns / 32;
constexpr int kWarpRuns = kTeamWarps * kRunsPerThread;  // In a tile, counting the 32 runs of a warp as one.
using TileRun = Run<kTileRows * kPair, kTileColumns, kLineRows != kOutputsX>;

constexpr int kImageBytes = (kTileRows + (kSlides - 1) * kDilationX) * 128;
constexpr int kStageBytes = divide_up(kImageBytes, 1024) * 1024;
constexpr int kTapBytes = kTileColumns * 128;
constexpr int kWeightBytes = kSlides * kTapBytes;
constexpr int kWeightsAt = kStages * kStageBytes;
constexpr int kInboxAt = kWeightsAt + (kWeightsStay ? kDepthBlocks : kStages) * kWeightBytes;
constexpr int kBarriersAt = kInboxAt + (kSplit > 1 ? divide_up(kWarpRuns, kSplit) * kSplit * 1024 : 0);
static_assert(kBarriersAt + (2 * kStages + 1) * 8 == kSharedBytes);

__device__ __forceinline__ unsigned image_stage(int stage) { return shared_address(shared) + stage * kStageBytes; }
__device__ __forceinline__ unsigned weight_stage(int stage, int block) {
  return shared_address(shared) + kWeightsAt + (kWeightsStay ? block : stage) * kWeightBytes;
}
__device__ __forceinline__ unsigned filled(int stage) { return shared_address(shared) + kBarriersAt + stage * 8; }
__device__ __forceinline__ unsigned emptied(int stage) { return filled(kStages + stage); }
__device__ __forceinline__ unsigned inbox_filled() { return filled(2 * kStages); }

__device__ __forceinline__ unsigned rank() { return blockIdx.x % kClusterSize; }
__device__ __forceinline__ unsigned first_job() { return blockIdx.x / kClusterSize; }
__device__ __forceinline__ int first_block() { return kSplit > 1 ? rank() * kDepthBlocks / kSplit : 0; }
__device__ __forceinline__ int end_block() { return kSplit > 1 ? (rank() + 1) * kDepthBlocks / kSplit : kDepthBlocks; }

struct Place {
  int row, column;
};

__device__ __forceinline__ Place tile_of(const Buffers& buffers, unsigned job) {
  const unsigned down = in_turn(buffers, job / kColumnTiles, kJobs / kColumnTiles) * kPair + (kPair > 1 ? rank() : 0);
  return {int(down) * kTileRows, int(job % kColumnTiles) * kTileColumns};
}

// The result's row for a row of the product. Those past the end of a line have none, and get kRows.
__device__ __forceinline__ int result_row(unsigned row) {
  if constexpr (kLineRows == kOutputsX) return row;
  return row % kLineRows < kOutputsX ? row - row / kLineRows * (kLineRows - kOutputsX) : kRows;
}

// Runs that share their columns come together, so that a bias is loaded once for them.
__device__ __forceinline__ Place place_of(Place tile, unsigned warp, unsigned run) {
  const int lane = threadIdx.x % 32;
  return {result_row(tile.row + (warp / 4 * kSlabs + run / 2 % kSlabs) * 64 + warp % 4 * 16 + run % 2 * 8 + lane / 4),
          tile.column + int(run / (2 * kSlabs)) * 32 + lane % 4 * 8};
}

// Also tells the stage's barrier how many bytes to expect in all.
__device__ __forceinline__ void load_weights(const Factors& factors, unsigned turn, Place tile, int block) {
  const int stage = turn % kStages;
  const bool needed = !kWeightsStay || turn < kDepthBlocks;
  arrive_expecting(filled(stage), kImageBytes + (needed ? kWeightBytes : 0));
#pragma unroll
  for (int slide = 0; slide < kSlides; ++slide) {
    const char* from = factors.weights_of(block, slide) + tile.column * 128;
    const unsigned to = weight_stage(stage, block) + slide * kTapBytes;
    if constexpr (kPair > 1) {
      const int half = rank() * (kTapBytes / 2);
      copy_bytes_to_pair(to + half, from + half, kTapBytes / 2, filled(stage));
    } else if (needed) {
      copy_bytes(to, from, kTapBytes, filled(stage));
    }
  }
}

__device__ __forceinline__ void produce(const Buffers& buffers, const Factors& factors) {
  factors.prefetch_map();
  unsigned turn = 0;
#pragma unroll 1
  for (unsigned job = first_job(); job < kJobs && turn < kStages; job += kClusters) {
#pragma unroll 1
    for (int block = first_block(); block < end_block() && turn < kStages; ++block) {
      load_weights(factors, turn++, tile_of(buffers, job), block);
    }
  }
  // The other weights cross from memory while the last kernel still runs.
  if constexpr (kStagesAreReused && !kWeightsStay) factors.prefetch_weights();
  wait_for_inputs();

  turn = 0;
#pragma unroll 1
  for (unsigned job = first_job(); job < kJobs; job += kClusters) {
    const Place tile = tile_of(buffers, job);
    const auto load_image = factors.image_of(tile.row, tile.column);
#pragma unroll 1
    for (unsigned block = first_block(); block < end_block(); ++block, ++turn) {
      const int stage = turn % kStages;
      if (kStagesAreReused && turn >= kStages) {
        wait_for_phase(emptied(stage), turn / kStages - 1);
        load_weights(factors, turn, tile, block);
      }
      load_image(block, image_stage(stage), filled(stage));
    }
  }

  // An arrival that reaches a block which has ended is a fault, and the cluster's relaxed barrier does not wait for it.
  if constexpr (kPair > 1 && kStagesAreReused) {
#pragma unroll 1
    for (unsigned last = turn < kStages ? 0 : turn - kStages; last < turn; ++last)
      wait_for_phase(emptied(last % kStages), last / kStages);
  }
}

__device__ __forceinline__ void release(int stage) {
  const unsigned lane = threadIdx.x % 32;
  if (!kStagesAreReused || lane >= kPair) return;
  if constexpr (kPair > 1) {
    arrive_in_block(emptied(stage), lane);
  } else {
    arrive(emptied(stage));
  }
}

using Sums = float[kSlabs][kTileColumns / 2];

// Computes the block's `ordinal`th tile.
__device__ __forceinline__ void multiply(Sums& sums, int warp, unsigned ordinal, bool is_last) {
  // Without turns, a team far ahead of the ring would mistake an older phase of a barrier for its own.
  if (kTeams > 1 && ordinal > 0) wait_for_turn(1 + ordinal % kTeams, 64 * kTeamWarps);
  const int blocks = end_block() - first_block();
  int stage = ordinal * blocks % kStages;
  unsigned phase = ordinal * blocks / kStages;
  int previous = 0;
#pragma unroll 1
  for (int block = 0; block < blocks; ++block) {
    const auto image = matrix_at(image_stage(stage) + warp / 4 * kSlabs * 8192);
    const auto weights = matrix_at(weight_stage(stage, block));
    wait_for_phase(filled(stage), phase);
    begin_products();
#pragma unroll
    for (int part = 0; part < kSlides * Factors::kStepsPerBlock; ++part) {
      // Addresses count 16 bytes. The swizzle follows the address, so a matrix may begin at any row.
      const int slide = part / Factors::kStepsPerBlock, step = part % Factors::kStepsPerBlock;
#pragma unroll
      for (int slab = 0; slab < kSlabs; ++slab) {
        multiply_async(sums[slab], image + (slab * 64 + slide * kDilationX) * 8 + step * 2,
                       weights + slide * (kTapBytes / 16) + step * 2, block > 0 || part > 0);
      }
    }
    commit_products();
    if constexpr (kStagesAreReused) {
      wait_for_products<1>();
      if (block > 0) release(previous);
    }
    previous = stage;
    if (++stage == kStages) stage = 0, ++phase;
  }
  if (kTeams > 1 && !is_last) pass_turn(1 + (ordinal + 1) % kTeams, 64 * kTeamWarps);
  wait_for_products<0>();
  release(previous);
#pragma unroll
  for (int slab = 0; slab < kSlabs; ++slab) pin(sums[slab]);
}

__device__ __forceinline__ void take_run(const Sums& sums, int run, float (&values)[8]) {
  take_run(sums[run / 2 % kSlabs] + run / (2 * kSlabs) * 16, run % 2, values);
}

__device__ __forceinline__ void compute_whole_tiles(const Buffers& buffers, int team, int warp) {
  // The epilogue's operands are loaded this many runs ahead, the first of them before the products.
  constexpr int kAhead = clamped(kSpareRegisters * 4 / sizeof(TileRun), 1, kRunsPerThread);
  unsigned ordinal = team;
#pragma unroll 1
  for (unsigned job = first_job() + team * kClusters; job < kJobs; job += kTeams * kClusters, ordinal += kTeams) {
    const Place tile = tile_of(buffers, job);
    TileRun ring[kAhead];
#pragma unroll
    for (int run = 0; run < kAhead; ++run) {
      const Place at = place_of(tile, warp, run);
      ring[run].load(buffers, at.row, at.column);
    }
    Sums sums;
    multiply(sums, warp, ordinal, job + kClusters >= kJobs);
#pragma unroll
    for (int run = 0; run < kRunsPerThread; ++run) {
      float values[8];
      take_run(sums, run, values);
      const Place at = place_of(tile, warp, run);
      ring[run % kAhead].finish(buffers, at.row, at.column, values);
      if (run + kAhead < kRunsPerThread) {
        const Place next = place_of(tile, warp, run + kAhead);
        ring[run % kAhead].load(buffers, next.row, next.column);
      }
    }
    if constexpr (kJobs <= kTeams * kClusters) break;
  }
}

// The cluster's blocks each sum over a part of the depth. They deal the tile's runs out like cards, send their shares
// to each run's owner, and finish those that they own.
__device__ __forceinline__ void compute_split_tile(const Buffers& buffers, int warp) {
  constexpr int kOwned = divide_up(divide_up(kWarpRuns, kSplit), kTeamWarps);
  const int lane = threadIdx.x % 32;
  const Place tile = tile_of(buffers, first_job());
  const auto slot_of = [&](int i) { return unsigned(i * kTeamWarps + warp); };
  const auto is_owned = [&](int i) { return slot_of(i) * kSplit + rank() < kWarpRuns; };
  const auto owned_place = [&](int i) {
    const unsigned card = slot_of(i) * kSplit + rank();
    return place_of(tile, card / kRunsPerThread, card % kRunsPerThread);
  };

  TileRun owned[kOwned];
#pragma unroll
  for (int i = 0; i < kOwned; ++i) {
    if (is_owned(i)) owned[i].load(buffers, owned_place(i).row, owned_place(i).column);
  }
  Sums sums;
  multiply(sums, warp, 0, true);
#pragma unroll
  for (int run = 0; run < kRunsPerThread; ++run) {
    float values[8];
    take_run(sums, run, values);
    const unsigned card = warp * kRunsPerThread + run;
    const unsigned owner = card % kSplit;
    const unsigned to = in_block(shared_address(shared) + kInboxAt + (card - owner + rank()) * 1024 + lane * 16, owner);
    send(to, values, in_block(inbox_filled(), owner));
    send(to + 512, values + 4, in_block(inbox_filled(), owner));
  }
  wait_for_phase(inbox_filled(), 0);
#pragma unroll
  for (int i = 0; i < kOwned; ++i) {
    if (!is_owned(i)) break;
    float values[8];
    add_shares<kSplit>(reinterpret_cast<const float4*>(shared + kInboxAt) + slot_of(i) * kSplit * 64 + lane, values);
    owned[i].finish(buffers, owned_place(i).row, owned_place(i).column, values);
  }
}

__device__ __forceinline__ void run_block(const Buffers& buffers, const Factors& factors) {
  let_next_kernel_start();
  prefetch_constants(buffers);
  if (threadIdx.x < kStages) {
    create_barrier(filled(threadIdx.x), 1);
    create_barrier(emptied(threadIdx.x), kTeamWarps * kPair);
    if (kSplit > 1 && threadIdx.x == 0) create_barrier(inbox_filled(), 1);
    publish_barriers();
  }
  __syncthreads();
  if (kSplit > 1 && threadIdx.x == 0)
    arrive_expecting(inbox_filled(), divide_up(kWarpRuns - rank(), kSplit) * kSplit * 1024);
  if constexpr (kClusterSize > 1) sync_cluster();

  const int warp = uniform_warp_index();
  if (warp >= kTeams * kTeamWarps) {
    if constexpr (kProducerRegisters > 0) give_up_registers<kProducerRegisters>();
    if (warp == kTeams * kTeamWarps && is_elected()) produce(buffers, factors);
    __syncwarp();
    if constexpr (kPair > 1) sync_cluster();  // The other block may still await this one's half of the weights.
  } else {
    if constexpr (kProducerRegisters > 0) take_registers<kConsumerRegisters>();
    wait_for_inputs();
    if constexpr (kSplit > 1) {
      compute_split_tile(buffers, warp);
    } else {
      compute_whole_tiles(buffers, warp / kTeamWarps, warp % kTeamWarps);
    }
    if constexpr (kPair > 1) sync_cluster();
  }
}

#ifdef HAS_ADDEND
extern "C" __global__ void __launch_bounds__(kThreads, kBlocksPerSm)
    wgmma_sum(const Buffers buffers, const char* weights, const char* addend_weights,
              const __grid_constant__ TensorMap image, const __grid_constant__ TensorMap addend_image) {
  run_block(buffers, {{weights, image}, {addend_weights, addend_image}});
}
#else
extern "C" __global__ void __launch_bounds__(kThreads, kBlocksPerSm)
    wgmma_product(const Buffers buffers, const char* weights, const __grid_constant__ TensorMap image) {
  run_block(buffers, {weights, image});
}
#endif
