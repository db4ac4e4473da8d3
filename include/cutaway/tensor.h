#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cutaway/export.h"

namespace cutaway::v1 {

// Elements narrower than a byte still take a byte each.
enum class DataType : uint8_t {
  boolean,
  uint2,
  int2,
  uint4,
  int4,
  uint8,
  int8,
  uint16,
  int16,
  uint32,
  int32,
  uint64,
  int64,
  float4_e2m1fn,
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  float8_e8m0fnu,
  float16,
  bfloat16,
  float32,
  float64,
};

CUTAWAY_API std::string_view name_of(DataType type);  // "float32"
CUTAWAY_API size_t element_size(DataType type);

using Shape = std::vector<int64_t>;

struct TensorInfo {
  std::string name;
  DataType type = DataType::float32;
  Shape shape;                          // -1 where a size is dynamic.
  std::vector<std::string> size_names;  // For each axis: "batch", "2*height", or empty where the size is fixed.
};

inline constexpr int kHost = -1;

// Elements that belong to someone else.
struct TensorView {
  std::string name;
  DataType type = DataType::float32;
  Shape shape;
  const void* data = nullptr;
  int gpu = kHost;               // The CUDA device whose memory `data` points to.
  std::vector<int64_t> strides;  // In elements. Empty means dense and row-major.
};

// Dense and row-major. Copies share their elements.
struct Tensor {
  std::string name;
  DataType type = DataType::float32;
  Shape shape;
  void* data = nullptr;
  int gpu = kHost;
  std::shared_ptr<void> owner;  // Keeps `data` alive. Null where the memory is the caller's.

  operator TensorView() const { return {name, type, shape, data, gpu, {}}; }
};

}  // namespace cutaway::v1
