#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "ir/size.h"

namespace cutaway {

using Shape = std::vector<Size>;

Shape to_shape(const Ints& sizes);
Ints to_ints(const Shape& shape);  // Every size must be constant.
bool is_static(const Shape& shape);
Size product(std::span<const Size> sizes);
Shape substituted(Shape shape, const Bindings& bindings);
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);  // NumPy's rule. Empty if it provably fails.
std::string to_string(const Shape& shape);

// Every value is a dense row-major tensor. A layout is never implied: it is a Transpose in the graph.
struct Type {
  DType dtype = DType::f32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  const Size& dim(int64_t axis) const { return shape.at(axis < 0 ? axis + rank() : axis); }
  Size count() const { return product(shape); }
  size_t bytes() const;  // The shape must be static.
  bool operator==(const Type&) const = default;
};

using Types = std::vector<Type>;

bool provably_differ(const Type& a, const Type& b);
std::string to_string(const Type& type);  // "f32[batch,3,224,224]"

}  // namespace cutaway
