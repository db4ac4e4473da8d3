#pragma once

#include "kernel/fuse.h"

namespace cutaway {

// result[i] = operand[(i + start) modulo the length], along one axis. Unlike the slices and the concatenation that
// exporters write for it, it is one-to-one, so a kernel can store through it.
struct Roll {
  static constexpr std::string_view name = "roll";
  int axis;
  int64_t start;

  void fields(Fields& f) const {
    f("axis", axis);
    f("start", start);
  }
  static Type infer(const Operands& in) { return in[0]; }
  Value expand(const Values& in) const;
};

// Leaves only what the fuser has a form for. Composites are expanded unless the policy keeps them, and no product,
// reduction or anchor has an empty operand.
void prepare_for_fusion(Graph& graph, const FusionPolicy& policy);

}  // namespace cutaway
