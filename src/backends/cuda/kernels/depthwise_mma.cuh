// Depthwise convolution on the tensor cores, for wide windows. StripTiling, in depthwise_mma.cpp, explains the
// constants.
//
// One line of a filter is a banded matrix, which takes 16 neighbouring pixels of a channel to 8 results. So a block
// turns 32 channels of its tile into planes in shared memory, multiplies each plane in place, and turns them back.
// Addresses count octets: 8 neighbouring pixels of one plane.

constexpr int kLines = kStripsY * kStripLines;  // Of results, in each of the tile's images.
constexpr int kLinesRead = kLines + kTapsY - 1;
constexpr int kPlanesPerWarp = 32 / kWarps;
static_assert(kStripsX * kStripsY * kImages == 16);

extern __shared__ uint4 shared[];

constexpr int octet_of(int image, int line, int across) {
  return image * kImageOctets + line / kStripLines * kStripRowOctets + line % kStripLines * (kStripsX + 1) + across;
}

// Each lane gives eight channels of one of eight pixels, and names the octet of one plane. Plane i gets the channel
// that column_at() gives for i. load_matrices<true>() is the way back.
__device__ __forceinline__ void store_transposed(uint4* row, const uint4& m) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
               :
               : "r"(unsigned(__cvta_generic_to_shared(row))), "r"(m.x), "r"(m.y), "r"(m.z), "r"(m.w)
               : "memory");
}

__device__ __forceinline__ void store_sums(uint4* row, const float (&sums)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};"
               :
               : "r"(unsigned(__cvta_generic_to_shared(row))), "r"(pack_pair<T>(sums[0], sums[1])),
                 "r"(pack_pair<T>(sums[2], sums[3]))
               : "memory");
}

// As one lane sees it: `x` and `channel` are its own.
struct Tile {
  int image, y, x, channel;
};

__device__ __forceinline__ void load_planes(const Buffers& buffers, Tile tile, unsigned warp) {
  constexpr int kRounds = divide_up(kImages * kLinesRead, kWarps);
  constexpr int kAtOnce = clamped(kLoadsAtOnce / (kStripsX + 1), 1, kRounds);
  const T* image = static_cast<const T*>(buffers.at[kImageBuffer]) + kImageOffset + tile.channel;
  uint4* plane = shared + threadIdx.x % 32 * kPlaneOctets;
#pragma unroll 1
  for (unsigned first = warp; first < kImages * kLinesRead; first += kAtOnce * kWarps) {
    uint4 pixels[kAtOnce][kStripsX + 1];
#pragma unroll
    for (int round = 0; round < kAtOnce; ++round) {
      const unsigned index = first + round * kWarps;
      const int n = tile.image + index / kLinesRead;
      const int y = tile.y - kPadY + index % kLinesRead;
      const bool is_line = index < kImages * kLinesRead && n < kBatch && unsigned(y) < kSizeY &&
                           (kColumns % 32 == 0 || tile.channel < kColumns);
      const T* line = image + (n * kImagePitch + y * kPitchY + (tile.x - kPadX) * kPitchX);
#pragma unroll
      for (int across = 0; across <= kStripsX; ++across) {
        const bool present = is_line && unsigned(tile.x - kPadX + across * 8) < kSizeX;
        pixels[round][across] = present ? *reinterpret_cast<const uint4*>(line + across * 8 * kPitchX) : uint4{};
      }
    }
#pragma unroll
    for (int round = 0; round < kAtOnce; ++round) {
      const unsigned index = first + round * kWarps;
      if (index >= kImages * kLinesRead) break;
      uint4* line = plane + octet_of(index / kLinesRead, index % kLinesRead, 0);
#pragma unroll
      for (int across = 0; across <= kStripsX; ++across) store_transposed(line + across, pixels[round][across]);
    }
  }
}

// For each line of the filter, the one pair of neighbouring taps that a lane's part of the band can hold.
using Band = Vector<unsigned, 8>;

__device__ __forceinline__ int band_offset() { return int(threadIdx.x % 4 * 2) - int(threadIdx.x % 32 / 4); }

__device__ __forceinline__ Band load_band(const uint4* weights, unsigned plane) {
  const uint4* from = weights + (plane * 8 + (band_offset() + 1 & 7)) * 2;
  const uint4 low = load_early(from);
  const uint4 high = kTapsY > 4 ? load_early(from + 1) : uint4{};
  return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
}

// The tile's 16 strips, of kStripLines by 8 results, are the rows of the left factor.
__device__ __forceinline__ void multiply_plane(uint4* plane, const Band& band) {
  const unsigned strip = threadIdx.x % 16;
  uint4* corner =
      plane + octet_of(strip / (kStripsX * kStripsY), strip / kStripsX % kStripsY * kStripLines, strip % kStripsX);
  const bool is_low = band_offset() >= -1;
  float sums[kStripLines][4] = {};
#pragma unroll
  for (int line = 0; line < kStripLines + kTapsY - 1; ++line) {
    const uint4 pixels = load_matrices<false>(corner + octet_of(0, line, 0) + threadIdx.x % 32 / 16);
#pragma unroll
    for (int tap = 0; tap < kTapsY; ++tap) {
      if (line - tap < 0 || line - tap >= kStripLines) continue;
      multiply_add<T>(sums[line - tap], pixels, is_low ? band.at[tap] : 0, is_low ? 0 : band.at[tap]);
    }
  }
  __syncwarp();
#pragma unroll
  for (int line = 0; line < kStripLines; ++line) store_sums(corner + octet_of(0, line, 0), sums[line]);
}

__device__ __forceinline__ void finish_planes(const Buffers& buffers, Tile tile, unsigned warp) {
  const uint4* plane = shared + threadIdx.x % 32 * kPlaneOctets;
  const int channel = min(tile.channel, kColumns - 8);
  constexpr int kAtOnce = kStripsX < 4 ? kStripsX : 4;
  constexpr unsigned kPieces = kStripsX / kAtOnce;
#pragma unroll 1
  for (unsigned piece = warp; piece < kImages * kLines * kPieces; piece += kWarps) {
    const unsigned index = piece / kPieces, first = piece % kPieces * kAtOnce;
    const int n = tile.image + index / kLines;
    const int y = tile.y + index % kLines;
    if (n >= kBatch || y >= kOutputsY) continue;
    const int row = (n * kOutputsY + y) * kOutputsX;
    Epilogue::Loaded loaded[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i)
      loaded[i] = Epilogue::load(buffers, row + min(tile.x + int(first + i) * 8, kOutputsX - 1), channel);
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const uint4 m = load_matrices<true>(plane + octet_of(index / kLines, index % kLines, first + i));
      const float2 a = unpack_pair<T>(m.x), b = unpack_pair<T>(m.y), c = unpack_pair<T>(m.z), d = unpack_pair<T>(m.w);
      const float sums[8] = {a.x, a.y, b.x, b.y, c.x, c.y, d.x, d.y};
      const int x = tile.x + (first + i) * 8;
      if (x < kOutputsX && (kColumns % 32 == 0 || tile.channel < kColumns))
        Epilogue::finish(buffers, row + x, channel, sums, loaded[i]);
    }
  }
}

extern "C" __global__ void __launch_bounds__(32 * kWarps, kLeastBlocks)
    depthwise_mma(const Buffers buffers, const uint4* weights) {
  let_next_kernel_start();
  prefetch_constants(buffers);
  constexpr unsigned kChunks = divide_up(kColumns, 32);
  constexpr unsigned kTilesY = divide_up(kOutputsY, kLines);
  constexpr unsigned kTilesX = divide_up(kOutputsX, kStripsX * 8);
  const unsigned block = in_turn(buffers, blockIdx.x, gridDim.x);
  const unsigned index = block / kChunks, lane = threadIdx.x % 32;
  const unsigned warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  const Tile tile{int(index / (kTilesY * kTilesX) * kImages), int(index / kTilesX % kTilesY * kLines),
                  int(index % kTilesX * kStripsX * 8 + lane / 4), int(block % kChunks * 32 + lane % 4 * 8)};

  Band bands[kPlanesPerWarp];
#pragma unroll
  for (int i = 0; i < kPlanesPerWarp; ++i) bands[i] = load_band(weights, block % kChunks * 32 + i * kWarps + warp);
  wait_for_inputs();
  load_planes(buffers, tile, warp);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kPlanesPerWarp; ++i) multiply_plane(shared + (i * kWarps + warp) * kPlaneOctets, bands[i]);
  __syncthreads();
  finish_planes(buffers, tile, warp);
}
