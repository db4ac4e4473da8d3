// The two factors of one product, as the copy engine fetches them: a block of 64 channels of one tap at a time.
// Where the window slides, a block serves kSlides taps side by side, and a line has kLineRows rows.

struct Term {
  static constexpr int kBlocksPerTap = divide_up(kChannels, 64);
  static constexpr int kBlocks = kTapsY * kTapsX / kSlides * kBlocksPerTap;
  static constexpr int kStepsPerBlock = kChannels < 64 ? divide_up(kChannels, 16) : 4;
  static constexpr int kBlockBytes = divide_up(kColumns, 32) * 32 * 128;

  const char* weights;
  const TensorMap& image;

  __device__ __forceinline__ const char* weights_of(unsigned block, int slide) const {
    const unsigned tap = block / kBlocksPerTap * kSlides + slide;
    return weights + size_t(kSlides > 1 ? tap * kBlocksPerTap + block % kBlocksPerTap : block) * kBlockBytes;
  }
  __device__ __forceinline__ void prefetch_map() const { prefetch(image); }

  // Each of the grid's blocks asks L2 for its share.
  __device__ __forceinline__ void prefetch_weights() const {
    constexpr int kPiece = 4096;
    constexpr long long kBytes = 1ll * kBlocks * kSlides * kBlockBytes;
    if constexpr (kBytes <= 16 << 20) {
#pragma unroll 1
      for (int at = blockIdx.x * kPiece; at < kBytes; at += kGrid * kPiece) prefetch_to_l2(weights + at, kPiece);
    }
  }

  // Returns the function that copies one block of the tile's image.
  __device__ __forceinline__ auto image_of(int row, int column) const {
    return [this, row, column, corner = corner_of<kLineRows>(row)](unsigned block, unsigned to, unsigned barrier) {
      const int channel = band_start(column) + block % kBlocksPerTap * 64;
      const unsigned tap = block / kBlocksPerTap * kSlides;
      if constexpr (kIsMatrix) {
        copy_tile(to, image, channel, row, barrier);
      } else {
        copy_windows(to, image, channel, corner.x, corner.y, corner.image, tap % kTapsX * kDilationX,
                     tap / kTapsX * kDilationY, barrier);
      }
    };
  }
};

// Two products with one shape of result are one deeper product. It has the members of a Term.
template <class First, class Second>
struct TwoTerms {
  static constexpr int kBlocks = First::kBlocks + Second::kBlocks;
  static constexpr int kStepsPerBlock = clamped(First::kStepsPerBlock, Second::kStepsPerBlock, 4);

  First first;
  Second second;

  __device__ __forceinline__ const char* weights_of(unsigned block, int slide) const {
    return block < First::kBlocks ? first.weights_of(block, slide) : second.weights_of(block - First::kBlocks, slide);
  }
  __device__ __forceinline__ void prefetch_map() const { first.prefetch_map(), second.prefetch_map(); }
  __device__ __forceinline__ void prefetch_weights() const { first.prefetch_weights(), second.prefetch_weights(); }

  __device__ __forceinline__ auto image_of(int row, int column) const {
    return [a = first.image_of(row, column), b = second.image_of(row, column)](unsigned block, unsigned to,
                                                                               unsigned barrier) {
      block < First::kBlocks ? a(block, to, barrier) : b(block - First::kBlocks, to, barrier);
    };
  }
};
