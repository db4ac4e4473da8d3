#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "base/tensor.h"
#include "runtime/device.h"

namespace cutaway {

// A dense row-major array in a device's memory, in the host's, or in both. Copies share their elements.
class Array {
 public:
  Array() = default;
  Array(DType dtype, Ints shape, Memory memory) : dtype_(dtype), shape_(std::move(shape)), memory_(std::move(memory)) {}
  explicit Array(const Tensor& host, Memory memory = nullptr)
      : dtype_(host.dtype()), shape_(host.shape()), memory_(std::move(memory)), host_(host) {}

  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  size_t bytes() const { return product(shape_) * byte_size(dtype_); }
  const Memory& memory() const { return memory_; }  // Null if it is on the host alone.
  const std::optional<Tensor>& host() const { return host_; }

 private:
  DType dtype_ = DType::f32;
  Ints shape_;
  Memory memory_;
  std::optional<Tensor> host_;
};

using Arrays = std::vector<Array>;

// With elements of its own.
inline Tensor duplicate(const Tensor& tensor) {
  return tensor.strided(0, {tensor.count()}, {1}).reshaped(tensor.shape());
}

}  // namespace cutaway
