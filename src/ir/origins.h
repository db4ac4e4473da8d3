#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/diagnostic.h"

namespace cutaway {

// The ONNX nodes that something came from, as sorted positions in Provenance::nodes().
using Origins = std::vector<int>;

void merge_into(Origins& target, const Origins& more);

// A fusion that nearly fired.
struct Miss {
  Origins origins;
  std::string rule;
  std::string reason;
  auto operator<=>(const Miss&) const = default;
};

// What became of the model's nodes. A graph shares it with its subgraphs.
class Provenance {
 public:
  const std::vector<SourceNode>& nodes() const { return *nodes_; }
  int add(SourceNode node);
  std::vector<std::string> names(const Origins& origins) const;

  // Of the same nodes, with no fates or misses yet. Each plan has one, so its cost must not grow with the model.
  Provenance continued() const;

  void record_fate(const Origins& origins, const std::string& fate);

  // By origin, how a node's last trace left the graph ("folded", "dead", ...). It counts if no layer claims the node.
  std::map<int, std::string> fates;
  std::set<Miss> misses;
  int generated_symbols = 0;

  Origins keep_precision;  // Nodes that compute in the model's own types, whatever the precision policy is.

  // For bisecting a wrong answer: rewriting stops when this is 0. Negative means no limit.
  int64_t rewrites_left = -1;
  std::string last_rewrite;  // The rule that used the limit up, and where.

 private:
  std::shared_ptr<std::vector<SourceNode>> nodes_ = std::make_shared<std::vector<SourceNode>>();
};

}  // namespace cutaway
