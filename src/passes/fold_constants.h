#pragma once

#include "evaluate/budget.h"

namespace cutaway::passes {

// While one lives, this thread's folding draws on one budget, which the weights of `graph` add to. A subgraph's joins
// that of the graph around it.
class FoldingScope {
 public:
  FoldingScope();
  explicit FoldingScope(const Graph& graph);
  ~FoldingScope();
  FoldingScope(const FoldingScope&) = delete;
  FoldingScope& operator=(const FoldingScope&) = delete;

 private:
  FoldingBudget own_;
};

}  // namespace cutaway::passes
