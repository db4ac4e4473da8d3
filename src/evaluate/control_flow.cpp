#include "evaluate/control_flow.h"

#include "base/codes.h"

namespace cutaway {

std::vector<std::shared_ptr<const Graph>> subgraphs_of(const Node& node) {
  if (const auto* branch = node.op().as<If>()) return {branch->then_branch, branch->else_branch};
  if (const auto* loop = node.op().as<Loop>()) return {loop->body};
  return {};
}

Tensor empty_stack(const Type& type, const Bindings& bindings) {
  Ints shape;
  for (const Size& size : substituted(type.shape, bindings)) shape.push_back(size.is_constant() ? size.value() : 0);
  shape.at(0) = 0;
  return {type.dtype, shape};
}

void throw_unequal_slices(const Ints& first, const Ints& later) {
  throw Error(codes::shape_mismatch, "a loop cannot stack a result of shape {} onto those of shape {}", later, first)
      .help("give each scan output one shape on all trips, or carry it from trip to trip");
}

}  // namespace cutaway
