#pragma once

#include <map>
#include <vector>

#include "kernel/nests.h"
#include "kernel/operand_view.h"

// The fuser's second step: which values go through memory.
namespace cutaway {

struct Cuts {
  std::vector<bool> stored;                         // By node id. A stored value has a home.
  std::map<Value, std::vector<OperandView>> views;  // For each anchor that is needed.

  bool is_stored(Value value) const { return stored[value.node().id()]; }
};

// Stores `outputs`, what anchors read, and whatever is cheaper to load than to compute again.
// Opens a nest for each stored value that has no home yet.
Cuts choose_cuts(const Values& values, const Values& outputs, Nests& nests, const FusionPolicy& policy);

}  // namespace cutaway
