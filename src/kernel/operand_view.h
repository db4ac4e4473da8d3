#pragma once

#include "kernel/fuse.h"

namespace cutaway {

// How an anchor reads one operand.
struct OperandView {
  Value buffer;
  View view;
  Origins origins;  // Of the nodes that the view stands in for.
};

// Looks through as much data movement as the policy lets it.
OperandView choose_operand_view(const Node& anchor, int operand, const FusionPolicy& policy);

}  // namespace cutaway
