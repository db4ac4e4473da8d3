#include "evaluate/binding.h"

#include <algorithm>
#include <set>

#include "base/codes.h"
#include "ops/dynamic.h"

namespace cutaway {
namespace {

class CollectSymbols final : public Fields {
 public:
  void operator()(std::string_view /*name*/, Size& size) override {
    for (std::string& symbol : size.symbols()) found.insert(std::move(symbol));
  }
  void operator()(std::string_view name, Shape& sizes) override {
    for (Size& size : sizes) (*this)(name, size);
  }
  void operator()(std::string_view name, Type& type) override { (*this)(name, type.shape); }
  void operator()(std::string_view /*name*/, std::shared_ptr<const Graph>& /*graph*/) override {}
  void text(std::string_view /*name*/, const std::string& /*value*/) override {}

  std::set<std::string> found;
};

}  // namespace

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

std::vector<std::string> free_symbols(const Graph& graph) {
  CollectSymbols needed;
  CollectSymbols bound;
  for (const Node* node : graph.nodes()) {
    if (node->op().is<Constant>()) continue;
    node->op().with_fields(node->op().role() == Role::dynamic ? bound : needed);
  }
  std::vector<std::string> symbols;
  std::ranges::set_difference(needed.found, bound.found, std::back_inserter(symbols));
  return symbols;
}

void attribute_to(const Node& node, Error& error) {
  if (error.primary().node || node.origins().empty()) return;
  error.primary().node = node.graph().provenance().nodes()[node.origins().front()];
}

}  // namespace cutaway
