// What the kernels for products share. Sizes come from Product::define().

constexpr int kRows = kBatch * kOutputsY * kOutputsX;

constexpr int divide_up(int value, int divisor) { return (value + divisor - 1) / divisor; }
constexpr int clamped(int value, int least, int most) { return value < least ? least : value > most ? most : value; }

// Where the window of one row begins. It may lie in the padding.
struct Corner {
  int image, y, x;
};

template <int LineRows = kOutputsX>
__device__ __forceinline__ Corner corner_of(unsigned row) {
  if constexpr (kRows == kOutputsX) return {0, -kPadY, int(row) * kStrideX - kPadX};
  return {int(row / (kOutputsY * LineRows)), int(row / LineRows % kOutputsY) * kStrideY - kPadY,
          int(row % LineRows) * kStrideX - kPadX};
}

// The first channel that `column` reads.
__device__ __forceinline__ int band_start(unsigned column) {
  return kBandColumns == kColumns ? 0 : min(int(column / kBandColumns) * kChannels, kAllChannels - kChannels);
}

// The epilogue of eight neighbouring columns of one row. The weights' columns are packed in an order that leaves each
// thread with such runs, so results go from registers to memory in 16-byte stores, with no pass through shared memory.
template <int TileRows, int TileColumns, bool SkipsRows = false>
struct Run {
  static constexpr bool kRaggedRows = SkipsRows || kRows % TileRows != 0;
  static constexpr bool kRaggedColumns = kColumns % TileColumns != 0;
  Epilogue::Loaded pieces[8 / kLanes];

  __device__ __forceinline__ void load(const Buffers& buffers, int row, int column) {
#pragma unroll
    for (int piece = 0; piece < 8 / kLanes; ++piece) {
      const int at = column + piece * kLanes;
      pieces[piece] = Epilogue::load(buffers, kRaggedRows ? min(row, kRows - 1) : row,
                                     kRaggedColumns ? min(at, kColumns - kLanes) : at);
    }
  }

  __device__ __forceinline__ void finish(const Buffers& buffers, int row, int column, const float (&sums)[8]) const {
#pragma unroll
    for (int piece = 0; piece < 8 / kLanes; ++piece) {
      const int at = column + piece * kLanes;
      float part[kLanes];
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) part[lane] = sums[piece * kLanes + lane];
      if ((!kRaggedRows || row < kRows) && (!kRaggedColumns || at < kColumns)) {
        Epilogue::finish(buffers, row, at, part, pieces[piece]);
      }
    }
  }
};

// One thread's run, out of the 16 sums that the tensor cores give it for 16 rows by 32 columns.
__device__ __forceinline__ void take_run(const float* sums, int lower_half, float (&run)[8]) {
#pragma unroll
  for (int i = 0; i < 8; ++i) run[i] = sums[i / 2 * 4 + lower_half * 2 + i % 2];
}

// The epilogue of a thread's two rows of 64, which begin with `row`. The operands of AtOnce runs load together.
template <int TileRows, int TileColumns, int AtOnce>
__device__ __forceinline__ void finish_slab(const Buffers& buffers, int row, int column, const float* sums) {
  constexpr int kRuns = TileColumns / 16;
  const auto column_of = [&](int run) { return column + run / 2 * 32 + int(threadIdx.x % 4) * 8; };
#pragma unroll
  for (int base = 0; base < kRuns; base += AtOnce) {
    Run<TileRows, TileColumns> runs[AtOnce];
#pragma unroll
    for (int run = base; run < base + AtOnce && run < kRuns; ++run)
      runs[run - base].load(buffers, row + run % 2 * 8, column_of(run));
#pragma unroll
    for (int run = base; run < base + AtOnce && run < kRuns; ++run) {
      float values[8];
      take_run(sums + run / 2 * 16, run % 2, values);
      runs[run - base].finish(buffers, row + run % 2 * 8, column_of(run), values);
    }
  }
}

__device__ __forceinline__ uint4 pack_run(const float* v) {
  return {pack_pair<T>(v[0], v[1]), pack_pair<T>(v[2], v[3]), pack_pair<T>(v[4], v[5]), pack_pair<T>(v[6], v[7])};
}

// Several warps may each compute a share of a run. A share is two rows of 32 float4, with one column for each lane.
__device__ __forceinline__ void put_share(float4* share, const float (&run)[8]) {
  share[0] = {run[0], run[1], run[2], run[3]};
  share[32] = {run[4], run[5], run[6], run[7]};
}

// The order is fixed, so the bits are too.
template <int Parts>
__device__ __forceinline__ void add_shares(const float4* shares, float (&run)[8]) {
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    float4 sum = shares[half * 32];
#pragma unroll
    for (int part = 1; part < Parts; ++part) {
      const float4 share = shares[part * 64 + half * 32];
      sum = {sum.x + share.x, sum.y + share.y, sum.z + share.z, sum.w + share.w};
    }
    run[half * 4] = sum.x, run[half * 4 + 1] = sum.y, run[half * 4 + 2] = sum.z, run[half * 4 + 3] = sum.w;
  }
}
