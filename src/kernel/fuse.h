#pragma once

#include <vector>

#include "kernel/group.h"

namespace cutaway {

// What a back end tells the fuser.
class FusionPolicy {
 public:
  virtual ~FusionPolicy() = default;

  // Whether this composite becomes an anchor. Otherwise it is expanded, and fused like anything else.
  virtual bool keeps_whole(const Node& composite) const = 0;

  // Whether `anchor` can take this operand as `view`, which is not dense or not of the operand's element type.
  // Otherwise an earlier group makes a dense copy.
  virtual bool reads_in_place(const Node& anchor, int operand, const View& view) const = 0;

  // Whether such a view may have a period, as the mask of windowed attention has: it is the same for each image.
  virtual bool reads_periodic(const Node& /*anchor*/, int /*operand*/) const { return false; }

  // Above 1, the device is like a GPU: launches are dear, and it takes this many results of a reduction to keep it
  // busy. The fuser then splits long reductions with fewer results, and merges some small ones.
  virtual int processors() const { return 1; }
};

struct Schedule {
  std::vector<Group> groups;  // In an order to run them in.
  // For each output of the graph, the group output that holds it. They are distinct, and none is an input or a
  // constant: such outputs get a copy. An output with no elements has a null value and no group.
  Values outputs;
};

// The graph must have static types and no dynamic nodes. It is changed by the expansions, and must outlive the result.
Schedule fuse(Graph& graph, const FusionPolicy& policy);

}  // namespace cutaway
