// An image that is never stored: a generated `Prologue` computes it on its way to the tensor cores. These take the
// place of the definitions in warp_operands.cuh, which lie in the enclosing namespace.

struct Window {
  const Buffers* buffers;
  int row;
};

__device__ __forceinline__ Window window_of(const Buffers& buffers, int row, int) { return {&buffers, row}; }

struct ImageStep {
  Prologue::Loaded loaded;
  int rows[2 * kSlabs];
  int position;

  __device__ __forceinline__ bool is_present() const { return kDepth % (32 * kSplit) == 0 || position < kDepth; }
  __device__ __forceinline__ int column() const { return is_present() ? position : 0; }
};

__device__ __forceinline__ void load_image(ImageStep& image, const Window (&windows)[2 * kSlabs], unsigned step) {
  image.position = step * 32 + threadIdx.x % 4 * 8;
#pragma unroll
  for (int row = 0; row < 2 * kSlabs; ++row) image.rows[row] = windows[row].row;
  image.loaded = Prologue::load(*windows[0].buffers, image.rows, image.column());
}

__device__ __forceinline__ void multiply(Sums& sums, const ImageStep& image, const WeightStep& weights) {
  float values[16 * kSlabs];
  Prologue::finish(image.rows, image.column(), image.loaded, values);
  stored::ImageStep packed;
#pragma unroll
  for (int row = 0; row < 2 * kSlabs; ++row) packed[row] = image.is_present() ? pack_run(values + 8 * row) : uint4{};
  stored::multiply(sums, packed, weights);
}
