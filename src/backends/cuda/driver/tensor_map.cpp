#include "backends/cuda/driver/tensor_map.h"

#include <algorithm>
#include <cstring>

namespace cutaway::cuda {
namespace {

constexpr size_t kMostAxes = 5;

template <class T>
std::array<T, kMostAxes> padded(const Ints& values, T fill) {
  ensure(values.size() <= kMostAxes, "a tensor map cannot have the axes {}", values);
  std::array<T, kMostAxes> result;
  result.fill(fill);
  std::ranges::transform(values, result.begin(), [](int64_t value) { return static_cast<T>(value); });
  return result;
}

CUtensorMapDataType element_type(DType dtype) {
  if (dtype == DType::f16) return CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
  if (dtype == DType::bf16) return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
  if (dtype == DType::f32) return CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
  ensure(byte_size(dtype) == 1, "there is no tensor map for {}", dtype);
  return CU_TENSOR_MAP_DATA_TYPE_UINT8;
}

CUtensorMapSwizzle swizzle_over(size_t row_bytes) {
  if (row_bytes == 128) return CU_TENSOR_MAP_SWIZZLE_128B;
  if (row_bytes == 64) return CU_TENSOR_MAP_SWIZZLE_64B;
  return row_bytes == 32 ? CU_TENSOR_MAP_SWIZZLE_32B : CU_TENSOR_MAP_SWIZZLE_NONE;
}

size_t span_bytes(const TensorMapLayout& layout) {
  size_t bytes = layout.sizes[0] * byte_size(layout.dtype);
  for (size_t axis = 1; axis < layout.sizes.size(); ++axis)
    bytes += (layout.sizes[axis] - 1) * layout.byte_strides[axis - 1];
  return bytes;
}

// Drivers up to CUDA 13.1 set a flag in the map that makes the copy engine fault near the end of a mapping, when the
// array is smaller than 128 KiB. NVIDIA's CUTLASS clears the same bit.
void mend_small_map(CUtensorMap& map, const TensorMapLayout& layout) {
  if (driver().version <= 13010 && span_bytes(layout) < (size_t{128} << 10)) map.opaque[1] &= ~(uint64_t{1} << 21);
}

}  // namespace

TensorMap encode_tensor_map(const Context& context, const TensorMapLayout& layout, void* address) {
  const DriverApi& api = context.enter();
  const auto rank = static_cast<cuuint32_t>(layout.sizes.size());
  const auto sizes = padded<cuuint64_t>(layout.sizes, 1);
  const auto strides = padded<cuuint64_t>(layout.byte_strides, 0);
  const auto box = padded<cuuint32_t>(layout.box, 1);
  const auto steps = padded<cuuint32_t>(layout.steps, 1);
  const CUtensorMapDataType type = element_type(layout.dtype);
  const CUtensorMapSwizzle swizzle = swizzle_over(box[0] * byte_size(layout.dtype));
  constexpr auto kInterleave = CU_TENSOR_MAP_INTERLEAVE_NONE;
  constexpr auto kPromotion = CU_TENSOR_MAP_L2_PROMOTION_L2_128B;
  constexpr auto kZeroFill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;

  CUtensorMap map{};
  const CUresult result =
      layout.lower_corner.empty()
          ? api.cuTensorMapEncodeTiled(&map, type, rank, address, sizes.data(), strides.data(), box.data(),
                                       steps.data(), kInterleave, swizzle, kPromotion, kZeroFill)
          : api.cuTensorMapEncodeIm2col(&map, type, rank, address, sizes.data(), strides.data(),
                                        padded<int>(layout.lower_corner, 0).data(),
                                        padded<int>(layout.upper_corner, 0).data(), box[0], box[1], steps.data(),
                                        kInterleave, swizzle, kPromotion, kZeroFill);
  if (result != CUDA_SUCCESS) {
    check(result, formatted("describe {}{} at {} with byte strides {}, box {}, steps {} and corners {} {}",
                            layout.dtype, layout.sizes, address, layout.byte_strides, layout.box, layout.steps,
                            layout.lower_corner, layout.upper_corner));
  }
  mend_small_map(map, layout);

  TensorMap encoded;
  static_assert(sizeof encoded == sizeof map);
  std::memcpy(encoded.opaque.data(), &map, sizeof map);
  return encoded;
}

}  // namespace cutaway::cuda
