#pragma once

#include <string>
#include <vector>

#include "base/diagnostic.h"

namespace cutaway {

// The ONNX nodes that something came from, as sorted positions in Provenance::nodes.
using Origins = std::vector<int>;

void merge_into(Origins& target, const Origins& more);

// A fusion that nearly fired.
struct Miss {
  std::string rule;
  Origins origins;
  std::string reason;
  bool operator==(const Miss&) const = default;
};

// What became of the model's nodes. A graph shares it with its subgraphs.
struct Provenance {
  std::vector<SourceNode> nodes;
  // For each node, how its last trace left the graph ("folded", "dead", ...). It counts if no layer claims the node.
  std::vector<std::string> fates;
  std::vector<Miss> misses;
  int generated_symbols = 0;

  Origins keep_precision;  // Nodes that compute in the model's own types, whatever the precision policy is.

  // For bisecting a wrong answer: rewriting stops when this is 0. Negative means no limit.
  int64_t rewrites_left = -1;
  std::string last_rewrite;  // The rule that used the limit up, and where.

  int add(SourceNode node);
  void record_fate(const Origins& origins, const std::string& fate);
  std::vector<std::string> names(const Origins& origins) const;
};

}  // namespace cutaway
