#include "ops/map.h"

#include <array>

#include "base/codes.h"

namespace cutaway {
namespace {

constexpr std::array kFunctions{
#define CUTAWAY_ENTRY(name, operands) std::pair<std::string_view, int>{#name, operands},
    CUTAWAY_FUNCTIONS(CUTAWAY_ENTRY)
#undef CUTAWAY_ENTRY
};

// Names the first two sizes that clash.
Error broadcast_error(const Operands& in) {
  for (int b = 1; b < in.count(); ++b) {
    for (int a = 0; a < b; ++a) {
      for (int axis = -1; -axis <= std::min(in[a].rank(), in[b].rank()); --axis) {
        if (broadcast_shapes({in[a].dim(axis)}, {in[b].dim(axis)})) continue;
        const auto label = [&](int position) {
          return in.label(position, formatted("has {} on axis {}", in[position].dim(axis), axis + in[position].rank()));
        };
        return Error(codes::shape_mismatch, "cannot broadcast {} with {}", in[a], in[b])
            .label(label(a))
            .label(label(b))
            .note("counted from the last axis, sizes must be equal or 1, but {} and {} are neither", in[a].dim(axis),
                  in[b].dim(axis))
            .help("pad, slice or resize one operand, so that the sizes agree");
      }
    }
  }
  return {codes::shape_mismatch, "the operands do not broadcast together"};
}

}  // namespace

std::string_view to_string(Fn fn) { return kFunctions[static_cast<size_t>(fn)].first; }
int arity(Fn fn) { return kFunctions[static_cast<size_t>(fn)].second; }

Type Map::infer(const Operands& in) const {
  in.require_count(arity(fn), arity(fn));
  const int first = fn == Fn::select ? 1 : 0;
  if (fn == Fn::select && in[0].dtype != DType::boolean) {
    throw Error(codes::type_mismatch, "a condition must be bool, but is {}", long_name(in[0].dtype))
        .label(in.label(0))
        .help("insert a Cast to bool");
  }
  for (int position = first + 1; position < in.count(); ++position) in.require_same_dtype(first, position);
  std::optional<Shape> shape = in[0].shape;
  for (int position = 1; position < in.count(); ++position) {
    shape = broadcast_shapes(*shape, in[position].shape);
    if (!shape) throw broadcast_error(in);
  }
  return {gives_boolean(fn) ? DType::boolean : in[first].dtype, *shape};
}

}  // namespace cutaway
