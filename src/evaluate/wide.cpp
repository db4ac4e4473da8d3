#include "evaluate/wide.h"

#include <cstring>

#include "base/small_float.h"

namespace cutaway::evaluation {
namespace {

// Through memcpy, since a tensor in a mapped file need not be aligned.
template <class Stored, class T, class Widen>
void read_as(const Tensor& tensor, Run run, T* values, Widen widen) {
  const std::byte* address = tensor.data() + run.first * sizeof(Stored);
  for (int64_t i = 0; i < run.count; ++i) {
    Stored stored;
    std::memcpy(&stored, address + i * run.step * sizeof stored, sizeof stored);
    values[i] = static_cast<T>(widen(stored));
  }
}

}  // namespace

template <class T>
void read(const Tensor& tensor, Run run, T* values) {
  const auto same = [](auto value) { return value; };
  if (tensor.dtype() == DType::f32) return read_as<float>(tensor, run, values, same);
  if (tensor.dtype() == DType::i64) return read_as<int64_t>(tensor, run, values, same);
  if (tensor.dtype() == DType::f16) return read_as<uint16_t>(tensor, run, values, f32_from_f16);
  for (int64_t i = 0; i < run.count; ++i) values[i] = widened<T>(tensor.get(run.first + i * run.step));
}

template <class T>
void write(Tensor& tensor, Run run, const T* values) {
  if (tensor.dtype() == DType::f32) {
    float* address = tensor.data<float>() + run.first;
    for (int64_t i = 0; i < run.count; ++i) address[i * run.step] = static_cast<float>(values[i]);
    return;
  }
  for (int64_t i = 0; i < run.count; ++i) {
    if constexpr (std::is_unsigned_v<T>) {
      tensor.set(run.first + i * run.step, Scalar::from_unsigned(values[i]));
    } else {
      tensor.set(run.first + i * run.step, values[i]);
    }
  }
}

template void read(const Tensor&, Run, double*);
template void read(const Tensor&, Run, int64_t*);
template void read(const Tensor&, Run, uint64_t*);
template void write(Tensor&, Run, const double*);
template void write(Tensor&, Run, const int64_t*);
template void write(Tensor&, Run, const uint64_t*);

}  // namespace cutaway::evaluation
