#include "ir/type.h"

#include <algorithm>

#include "base/tensor.h"

namespace cutaway {

Shape to_shape(const Ints& sizes) { return {sizes.begin(), sizes.end()}; }

Ints to_ints(const Shape& shape) {
  Ints sizes(shape.size());
  std::ranges::transform(shape, sizes.begin(), &Size::value);
  return sizes;
}

bool is_static(const Shape& shape) { return std::ranges::all_of(shape, &Size::is_constant); }

Size product(std::span<const Size> sizes) {
  Size total = 1;
  for (const Size& size : sizes) total = total * size;
  return total;
}

Shape substituted(Shape shape, const Bindings& bindings) {
  for (Size& size : shape) size = size.substituted(bindings);
  return shape;
}

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape result = a;
  for (size_t i = 0; i < b.size(); ++i) {
    Size& size = result[a.size() - b.size() + i];
    if (provably_differ(size, b[i]) && provably_differ(size, 1) && provably_differ(b[i], 1)) return {};
    size = broadcast_size(size, b[i]);
  }
  return result;
}

std::string to_string(const Shape& shape) { return "[" + joined(shape, ",") + "]"; }

size_t Type::bytes() const { return product(to_ints(shape)) * byte_size(dtype); }

bool provably_differ(const Type& a, const Type& b) {
  return a.dtype != b.dtype ||
         !std::ranges::equal(a.shape, b.shape, [](const Size& x, const Size& y) { return !provably_differ(x, y); });
}

std::string to_string(const Type& type) { return formatted("{}{}", type.dtype, type.shape); }

}  // namespace cutaway
