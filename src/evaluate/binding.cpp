#include "evaluate/binding.h"

#include <algorithm>

#include "base/codes.h"
#include "ops/dynamic.h"

namespace cutaway {

bool try_bind(const Shape& declared, const Ints& actual, Bindings& bindings) {
  if (declared.size() != actual.size()) return false;
  for (size_t axis = 0; axis < declared.size(); ++axis) {
    const std::optional<std::string> symbol = declared[axis].as_symbol();
    if (symbol && !bindings.find(*symbol)) bindings.set(*symbol, actual[axis]);
  }
  return std::ranges::equal(declared, actual, [&](const Size& size, int64_t value) {
    return !provably_differ(size.substituted(bindings), value);
  });
}

void bind_sizes(Value value, DType dtype, const Ints& actual, Bindings& bindings) {
  if (dtype == value.dtype() && try_bind(value.shape(), actual, bindings)) return;
  throw Error(dtype == value.dtype() ? codes::shape_mismatch : codes::type_mismatch,
              "`{}` turned out as {}{}, where the model needs {}{}", value.name(), dtype, actual, value.dtype(),
              substituted(value.shape(), bindings))
      .help("give inputs that the model can work with, or declare the sizes that vary as dynamic");
}

void bind_read_sizes(const Node& node, const Tensor& sizes, Bindings& bindings) {
  const Ints values = sizes.to_ints();
  if (std::ranges::all_of(values, [](int64_t size) { return size >= 0; }) &&
      try_bind(node.op().as<ReadSizes>()->symbols, values, bindings)) {
    return;
  }
  throw Error(codes::shape_mismatch, "{}, computed from the inputs, cannot serve as sizes", values)
      .help("check the values of the inputs that this node's shape comes from");
}

void attribute_to(const Node& node, Error& error) {
  if (error.primary().node || node.origins().empty()) return;
  error.primary().node = node.graph().provenance().nodes[node.origins().front()];
}

}  // namespace cutaway
