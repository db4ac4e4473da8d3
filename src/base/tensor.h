#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "base/dtype.h"
#include "base/text.h"

namespace cutaway {

int64_t product(std::span<const int64_t> sizes);  // Throws where it would overflow.
Ints dense_strides(const Ints& sizes);            // Row-major, in elements.
constexpr int64_t divide_up(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return divide_up(value, multiple) * multiple; }

// Uninitialised host memory, aligned for any vector load.
std::shared_ptr<std::byte> allocate_host(size_t bytes);

// A dense row-major array in host memory. Copies share their elements.
class Tensor {
 public:
  Tensor() = default;
  Tensor(DType dtype, Ints shape);  // Uninitialised.
  // Shares memory that `data` keeps alive, such as a mapped file. That may be read-only, and aligned to one byte only.
  Tensor(DType dtype, Ints shape, std::shared_ptr<std::byte> data);

  static Tensor filled(DType dtype, Ints shape, Scalar value);
  static Tensor from_ints(DType dtype, Ints shape, const Ints& values);
  static Tensor from_reals(DType dtype, Ints shape, const std::vector<double>& values);

  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t count() const { return count_; }
  size_t bytes() const { return count_ * byte_size(dtype_); }

  template <class T = std::byte>
  T* data() {
    return reinterpret_cast<T*>(data_.get());
  }
  template <class T = std::byte>
  const T* data() const {
    return reinterpret_cast<const T*>(data_.get());
  }

  // Elements by their row-major position. Simple, not fast.
  Scalar get(int64_t position) const { return load_scalar(dtype_, data() + position * byte_size(dtype_)); }
  void set(int64_t position, Scalar value) { store_scalar(dtype_, data() + position * byte_size(dtype_), value); }
  Ints to_ints() const;
  std::vector<double> to_reals() const;

  Tensor reshaped(Ints shape) const;
  Tensor converted(DType dtype, bool saturate = true) const;  // Itself, if it has that type.
  Tensor aligned() const;                                     // Itself, if its elements are naturally aligned.
  // A dense copy of the elements at `offset + dot(position, strides)`: any transpose, slice or broadcast.
  Tensor strided(int64_t offset, const Ints& sizes, const Ints& strides) const;

 private:
  DType dtype_ = DType::f32;
  Ints shape_{0};
  int64_t count_ = 0;
  std::shared_ptr<std::byte> data_;
};

std::string to_string(const Tensor& tensor);  // Its type, and its values if they are few.

// |actual - expected| / |expected| in the L2 norm. Infinite if their non-finite elements or their shapes differ.
double relative_error(const Tensor& actual, const Tensor& expected);

}  // namespace cutaway
