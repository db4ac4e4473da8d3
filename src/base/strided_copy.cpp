#include "base/strided_copy.h"

#include <algorithm>
#include <cstring>

#include "base/tensor.h"
#include "base/thread_pool.h"

namespace cutaway {
namespace {

struct Axis {
  int64_t size = 1;
  int64_t stride = 0;
};

// Drops axes of size 1 and joins neighbours that step as one. At least two axes remain.
std::vector<Axis> simplified(const Ints& sizes, const Ints& strides) {
  std::vector<Axis> axes;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == 1) continue;
    if (!axes.empty() && axes.back().stride == strides[i] * sizes[i]) {
      axes.back() = {axes.back().size * sizes[i], strides[i]};
    } else {
      axes.push_back({sizes[i], strides[i]});
    }
  }
  while (axes.size() < 2) axes.insert(axes.begin(), Axis{});
  return axes;
}

// A transposing copy goes in squares, so that both sides stay in the cache.
constexpr int64_t kTile = 32;

template <int64_t kBytes>
void copy_rows(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  if (columns.stride == 1) {
    for (int64_t row = 0; row < rows.size; ++row) {
      std::memcpy(to + row * columns.size * kBytes, from + row * rows.stride * kBytes, columns.size * kBytes);
    }
    return;
  }
  for (int64_t first = 0; first < columns.size; first += kTile) {
    const int64_t last = std::min(first + kTile, columns.size);
    for (int64_t row = 0; row < rows.size; ++row) {
      for (int64_t column = first; column < last; ++column) {
        std::memcpy(to + (row * columns.size + column) * kBytes,
                    from + (row * rows.stride + column * columns.stride) * kBytes, kBytes);
      }
    }
  }
}

}  // namespace

void strided_copy(const std::byte* from, std::byte* to, size_t element_bytes, const Ints& sizes, const Ints& strides) {
  const auto bytes = static_cast<int64_t>(element_bytes);
  const auto copy = bytes == 1 ? copy_rows<1> : bytes == 2 ? copy_rows<2> : bytes == 4 ? copy_rows<4> : copy_rows<8>;
  const std::vector<Axis> axes = simplified(sizes, strides);
  const Axis columns = axes.back();
  const Axis rows = axes[axes.size() - 2];
  const int64_t bands = divide_up(rows.size, kTile);
  const int64_t total_bands = product(sizes) / (rows.size * columns.size) * bands;
  const int64_t bands_per_task = divide_up(1 << 16, std::min(rows.size, kTile) * columns.size);

  ThreadPool::shared().for_each(divide_up(total_bands, bands_per_task), [&](int64_t task, int /*thread*/) {
    for (int64_t band = task * bands_per_task; band < std::min(total_bands, (task + 1) * bands_per_task); ++band) {
      const int64_t matrix = band / bands;
      const int64_t row = band % bands * kTile;
      int64_t offset = row * rows.stride;
      int64_t rest = matrix;
      for (size_t axis = axes.size() - 2; axis-- > 0; rest /= axes[axis].size) {
        offset += rest % axes[axis].size * axes[axis].stride;
      }
      copy(from + offset * bytes, to + (matrix * rows.size + row) * columns.size * bytes,
           {std::min(kTile, rows.size - row), rows.stride}, columns);
    }
  });
}

}  // namespace cutaway
