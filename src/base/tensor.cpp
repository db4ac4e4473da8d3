#include "base/tensor.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "base/codes.h"
#include "base/mapped_pages.h"
#include "base/strided_copy.h"
#include "base/thread_pool.h"

namespace cutaway {

int64_t product(std::span<const int64_t> sizes) {
  constexpr int64_t kMostElements = int64_t{1} << 56;
  int64_t total = 1;
  // An empty tensor has strides too, so its other sizes must fit all the same.
  for (const int64_t size : sizes) {
    if (size != 0 && (__builtin_mul_overflow(total, size, &total) || total > kMostElements || total < -kMostElements)) {
      throw Error(codes::too_large, "a tensor of shape [{}] has too many elements", joined(sizes, ","))
          .help("check the sizes: their product may be at most 2^56");
    }
  }
  return std::ranges::find(sizes, 0) == sizes.end() ? total : 0;
}

Ints dense_strides(const Ints& sizes) {
  Ints strides(sizes.size(), 1);
  for (size_t axis = sizes.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * sizes[axis - 1];
  return strides;
}

std::shared_ptr<std::byte> allocate_host(size_t bytes) {
  if (OwnPages::are_wanted(bytes)) {
    if (std::shared_ptr<std::byte> pages = map_own_pages(bytes)) return pages;
  }
  constexpr size_t kHugePage = size_t{2} << 20;
  const size_t alignment = bytes >= kHugePage ? kHugePage : 64;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, std::max<size_t>(bytes, 1)) != 0) {
    throw Error(codes::out_of_memory, "the host cannot provide {} MiB of memory", bytes >> 20)
        .help("use a smaller batch or input size, or close other programs");
  }
  // Huge pages cut both the first-touch faults and the TLB misses of large tensors. It is only advice.
  if (bytes >= kHugePage) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), std::free};
}

Tensor::Tensor(DType dtype, Ints shape) : Tensor(dtype, std::move(shape), nullptr) { data_ = allocate_host(bytes()); }

Tensor::Tensor(DType dtype, Ints shape, std::shared_ptr<std::byte> data)
    : dtype_(dtype), shape_(std::move(shape)), count_(product(shape_)), data_(std::move(data)) {
  ensure(std::ranges::all_of(shape_, [](int64_t size) { return size >= 0; }), "negative size in {}", shape_);
}

Tensor Tensor::filled(DType dtype, Ints shape, Scalar value) {
  Tensor one(dtype, {});
  one.set(0, value);
  if (product(shape) == 1) return one.reshaped(std::move(shape));
  return one.strided(0, shape, Ints(shape.size(), 0));
}

Tensor Tensor::from_ints(DType dtype, Ints shape, const Ints& values) {
  Tensor result(dtype, std::move(shape));
  ensure(result.count() == std::ssize(values), "{} values do not fill {}", values.size(), result.shape());
  for (int64_t i = 0; i < result.count(); ++i) result.set(i, values[i]);
  return result;
}

Tensor Tensor::from_reals(DType dtype, Ints shape, const std::vector<double>& values) {
  Tensor result(dtype, std::move(shape));
  ensure(result.count() == std::ssize(values), "{} values do not fill {}", values.size(), result.shape());
  for (int64_t i = 0; i < result.count(); ++i) result.set(i, values[i]);
  return result;
}

Ints Tensor::to_ints() const {
  Ints values(count_);
  for (int64_t i = 0; i < count_; ++i) values[i] = get(i).integer();
  return values;
}

std::vector<double> Tensor::to_reals() const {
  std::vector<double> values(count_);
  for (int64_t i = 0; i < count_; ++i) values[i] = get(i).real();
  return values;
}

Tensor Tensor::reshaped(Ints shape) const {
  ensure(product(shape) == count_, "cannot reshape {} to {}", shape_, shape);
  return {dtype_, std::move(shape), data_};
}

Tensor Tensor::aligned() const {
  if (reinterpret_cast<uintptr_t>(data()) % byte_size(dtype_) == 0) return *this;
  return strided(0, {count_}, {1}).reshaped(shape_);
}

Tensor Tensor::converted(DType dtype, bool saturate) const {
  if (dtype == dtype_) return *this;
  const Tensor source = aligned();
  Tensor result(dtype, shape_);
  constexpr int64_t kChunk = 1 << 16;
  ThreadPool::shared().for_each(divide_up(count_, kChunk), [&](int64_t chunk, int /*thread*/) {
    const int64_t begin = chunk * kChunk;
    const int64_t length = std::min(kChunk, count_ - begin);
    if (dtype_ == DType::f32 && is_half(dtype)) {
      narrow_floats(source.data<float>() + begin, dtype, result.data<uint16_t>() + begin, length);
    } else if (is_half(dtype_) && dtype == DType::f32) {
      widen_halves(source.data<uint16_t>() + begin, dtype_, result.data<float>() + begin, length);
    } else {
      for (int64_t i = begin; i < begin + length; ++i) {
        store_scalar(dtype, result.data() + i * byte_size(dtype), source.get(i), saturate);
      }
    }
  });
  return result;
}

Tensor Tensor::strided(int64_t offset, const Ints& sizes, const Ints& strides) const {
  Tensor result(dtype_, sizes);
  if (result.count() > 0) {
    strided_copy(data() + offset * byte_size(dtype_), result.data(), byte_size(dtype_), sizes, strides);
  }
  return result;
}

std::string to_string(const Tensor& tensor) {
  const std::string type = formatted("{}{}", tensor.dtype(), tensor.shape());
  if (tensor.count() > 8) return type;
  return type + "{" + (is_float(tensor.dtype()) ? joined(tensor.to_reals(), ",") : joined(tensor.to_ints(), ",")) + "}";
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  if (actual.shape() != expected.shape()) return kWrong;
  double difference = 0;
  double norm = 0;
  const auto accumulate = [&](auto actual_at, auto expected_at) {
    for (int64_t i = 0; i < actual.count(); ++i) {
      const double a = actual_at(i);
      const double e = expected_at(i);
      if (std::isfinite(a) && std::isfinite(e)) {
        difference += (a - e) * (a - e);
        norm += e * e;
      } else if (a != e && !(std::isnan(a) && std::isnan(e))) {
        difference = kWrong;
      }
    }
  };
  const auto fits_f32 = [](const Tensor& tensor) { return is_half(tensor.dtype()) || tensor.dtype() == DType::f32; };
  if (fits_f32(actual) && fits_f32(expected)) {
    const Tensor a = actual.converted(DType::f32).aligned();
    const Tensor e = expected.converted(DType::f32).aligned();
    accumulate([&](int64_t i) { return a.data<float>()[i]; }, [&](int64_t i) { return e.data<float>()[i]; });
  } else {
    accumulate([&](int64_t i) { return actual.get(i).real(); }, [&](int64_t i) { return expected.get(i).real(); });
  }
  return std::sqrt(norm > 0 ? difference / norm : difference);
}

}  // namespace cutaway
