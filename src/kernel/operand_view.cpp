#include "kernel/operand_view.h"

#include "kernel/coordinates.h"
#include "ops/map.h"
#include "ops/movement.h"

namespace cutaway {
namespace {

// Only from a graph input: a kernel that computes a value does better to convert it before it stores it.
bool is_absorbable_cast(Value value) {
  if (!value.as<Cast>()) return false;
  const auto is_plain_float = [](DType dtype) { return dtype == DType::f32 || is_half(dtype); };
  Value source = value.operand(0);
  while (only_moves(source)) source = source.operand(0);
  return source.as<Input>() && is_plain_float(source.dtype()) && is_plain_float(value.dtype());
}

std::optional<View> as_view(const Index& element, const Ints& sizes, DType dtype) {
  View view{.dtype = dtype, .offset = element.constant(), .sizes = sizes, .strides = Ints(sizes.size())};
  for (const auto& [coefficient, atom] : element.terms()) {
    const bool is_period = atom.kind == Index::Atom::Kind::remainder && *atom.of == Index::axis(0, sizes[0]) &&
                           view.period == 0 && element.coefficient_of(0) == 0;
    if ((atom.divides() && !is_period) || coefficient < 0) return {};
    if (is_period) view.period = atom.divisor;
    view.strides[is_period ? 0 : atom.id] = coefficient;
  }
  // An axis of one element has no stride of its own. Libraries like the one that a dense array would have.
  for (size_t axis = sizes.size(); axis-- > 0;) {
    if (sizes[axis] != 1) continue;
    view.strides[axis] = axis + 1 == sizes.size() ? 1 : std::max<int64_t>(view.strides[axis + 1] * sizes[axis + 1], 1);
  }
  return view;
}

}  // namespace

OperandView choose_operand_view(const Node& anchor, int operand, const FusionPolicy& policy) {
  Value value = anchor.operands()[operand];
  const DType dtype = value.dtype();
  const Ints sizes = sizes_of(value);
  Coordinates at = axes_over(sizes);
  Origins origins;
  OperandView chosen;
  for (;; value = value.operand(0)) {
    if (!value.as<Reshape>()) {
      std::optional<View> view = as_view(flattened(at, sizes_of(value)), sizes, value.dtype());
      if (view && view->period != 0 && !policy.reads_periodic(anchor, operand)) view.reset();
      const bool is_plain = view && view->is_dense() && view->dtype == dtype && count_of(value) == product(sizes);
      if (is_plain || (view && policy.reads_in_place(anchor, operand, *view))) chosen = {value, *view, origins};
    }
    if (only_moves(value)) {
      at = operand_coordinates(value, at);
      if (std::ranges::any_of(at, is_intricate)) break;
    } else if (value.dtype() != dtype || !is_absorbable_cast(value)) {
      break;
    }
    merge_into(origins, value.node().origins());
  }
  if (chosen.buffer) return chosen;
  return {without_reshapes(anchor.operands()[operand]), {0, dtype, 0, sizes, dense_strides(sizes)}};
}

}  // namespace cutaway
