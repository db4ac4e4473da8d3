#include "backends/cpu/products/rows.h"

#include <algorithm>
#include <cstring>

#include "ops/linear.h"

namespace cutaway::cpu {

RowFinder::RowFinder(const Group& group, const Ints& strides, int64_t element_bytes) : element_bytes_(element_bytes) {
  group.anchor->is<MatMul>() ? describe_product(group, strides) : describe_convolution(group, strides);

  // Axes that follow on from each other become one, so that runs are long.
  const auto is_plain = [&](size_t axis) {
    return axes_[axis].step == 1 && axes_[axis].spread == 1 && axes_[axis].extent == axes_[axis].size &&
           taps_[0][axis] == 0;
  };
  for (size_t last = axes_.size() - 1; last > 0 && segments() == 1 && pixels_ == 1; --last) {
    const Axis inner = axes_[last];
    if (!is_plain(last) || !is_plain(last - 1) || axes_[last - 1].stride != inner.stride * inner.size) break;
    axes_.pop_back();
    taps_[0].pop_back();
    axes_.back() = {axes_.back().extent * inner.extent, 1, axes_.back().size * inner.size, inner.stride};
  }
}

void RowFinder::describe_product(const Group& group, const Ints& strides) {
  const Ints& sizes = group.operands[0].sizes;
  const Ints result = to_ints(group.anchor_type.shape);
  const int64_t missing = std::ssize(result) - std::ssize(sizes);
  for (int64_t axis = 0; axis + 1 < std::ssize(result); ++axis) {
    const bool moves = axis >= missing && sizes[axis - missing] > 1;
    axes_.push_back({result[axis], 1, result[axis], moves ? strides[axis - missing] * element_bytes_ : 0});
  }
  taps_ = {Ints(axes_.size(), 0)};
  depth_ = sizes.back();
}

void RowFinder::describe_convolution(const Group& group, const Ints& strides) {
  const auto* transposed = group.anchor->as<ConvTranspose>();
  const Conv conv = transposed != nullptr ? Conv{transposed->window, transposed->groups} : *group.anchor->as<Conv>();
  const Ints& image = group.operands[0].sizes;
  const Ints& filters = group.operands[1].sizes;
  const int rank = conv.window.rank();

  // With few channels a tap is too short a run, but neighbouring taps lie side by side and make a longer one.
  constexpr int64_t kShortRun = 32;
  if (transposed == nullptr && conv.groups == 1 && image.back() < kShortRun && conv.window.dilations.back() == 1 &&
      strides[rank] == image.back()) {
    pixels_ = filters[rank];
  }
  depth_ = filters.back() * pixels_;
  padding_elements_ = image.back() * pixels_;

  axes_ = {{image[0], 1, image[0], strides[0] * element_bytes_}};
  taps_ = {{0}};
  for (int axis = 0; axis < rank; ++axis) {
    axes_.push_back({group.anchor_type.dim(axis + 1).value(), conv.window.strides[axis], image[axis + 1],
                     strides[axis + 1] * element_bytes_});
    if (transposed != nullptr) std::swap(axes_.back().step, axes_.back().spread);
    std::vector<Ints> longer;
    for (const Ints& offsets : taps_) {
      for (int64_t tap = 0; tap < filters[axis + 1]; tap += axis == rank - 1 ? pixels_ : 1) {
        const int64_t offset = tap * conv.window.dilations[axis] - conv.window.pad_before[axis].value();
        longer.emplace_back(offsets).push_back(transposed != nullptr ? -offset : offset);
      }
    }
    taps_ = std::move(longer);
  }
}

size_t RowFinder::scratch_bytes(int64_t rows) const {
  return rows * segments() * (sizeof(void*) + (pixels_ > 1 ? depth_ * element_bytes_ : 0));
}

simd::RowTable RowFinder::find(const void* operand, const void* padding, int64_t first, int64_t count,
                               void* scratch) const {
  const auto** starts = static_cast<const void**>(scratch);
  auto* patch = reinterpret_cast<std::byte*>(starts + count * segments());
  const Axis last = axes_.back();
  const int64_t pixels = pixels_;
  const auto in_phase = [&](int64_t rows, int64_t phase) { return divide_up(rows - phase, last.spread); };
  for (int64_t row = 0, run = 0; row < count; row += run) {
    const int64_t first_x = (first + row) % last.extent;
    run = std::min(count - row, last.extent - first_x);
    for (int64_t segment = 0; segment < segments(); ++segment) {
      const Ints& tap = taps_[segment];
      const auto* line = static_cast<const std::byte*>(operand);
      bool is_inside = true;
      int64_t rest = (first + row) / last.extent;
      for (int64_t axis = std::ssize(axes_) - 2; axis >= 0; rest /= axes_[axis--].extent) {
        int64_t position = rest % axes_[axis].extent * axes_[axis].step + tap[axis];
        if (const int64_t spread = axes_[axis].spread; spread > 1)
          position = position % spread == 0 ? position / spread : -1;
        is_inside &= position >= 0 && position < axes_[axis].size;
        line += position * axes_[axis].stride;
      }

      const void** start = starts + segment * count + row;
      if (last.spread > 1) {
        for (int64_t phase = 0, place = 0; phase < last.spread; place += in_phase(count, phase++)) {
          const int64_t skipped = in_phase(row, phase);
          const int64_t x = first_x + skipped * last.spread + phase - row + tap.back();
          const bool meets = is_inside && x % last.spread == 0;
          for (int64_t i = skipped, at = x / last.spread; i * last.spread + phase < row + run; ++i, ++at) {
            starts[segment * count + place + i] =
                meets && at >= 0 && at < last.size ? line + at * last.stride : padding;
          }
        }
        continue;
      }
      if (!is_inside) {
        std::fill_n(start, run, padding);
        continue;
      }
      for (int64_t i = 0, x = first_x * last.step + tap.back(); i < run; ++i, x += last.step) {
        for (; i < run && x >= 0 && x + pixels <= last.size; ++i, x += last.step) start[i] = line + x * last.stride;
        if (i == run) break;
        if (x + pixels <= 0 || x >= last.size) {
          start[i] = padding;
        } else {  // A segment that straddles the edge is put together in scratch memory.
          const int64_t begin = std::max<int64_t>(x, 0);
          const int64_t end = std::min(x + pixels, last.size);
          start[i] = std::memcpy(patch, padding, pixels * last.stride);
          std::memcpy(patch + (begin - x) * last.stride, line + begin * last.stride, (end - begin) * last.stride);
          patch += pixels * last.stride;
        }
      }
    }
  }
  return {starts, count, segments(), depth_, 0, padding};
}

}  // namespace cutaway::cpu
