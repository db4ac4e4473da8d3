#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ir/graph.h"

namespace cutaway {

enum class Outcome : uint8_t { no_match, missed, replaced };

class Rewriter;

// Looks at one node. It may emit new nodes, then returns `replace(...)`, `missed(...)` or `Outcome::no_match`.
// Whatever it emitted and did not use is removed.
struct Rule {
  std::string_view name;
  Outcome (*apply)(Rewriter& rewriter, Value root);
};

// The only way to change a graph. It checks types, carries origins and aliases over, and removes what dies.
class Rewriter {
 public:
  explicit Rewriter(Graph& graph);  // Removes the nodes that are dead already.

  Graph& graph() const { return graph_; }

  // Tries the rules on each node, in the order of execution, until none fires. Returns how many did.
  int run(std::span<const Rule> rules);

  // For passes that walk the graph themselves: names the step, and gives the nodes emitted next the origins of `root`.
  void begin(std::string_view rule, const Node& root);

  // Makes all readers of `old` read `fresh`, except nodes emitted since begin(), which `fresh` may be built from.
  // New nodes inherit the origins of those that die: views from views, and computations from computations.
  Outcome replace(Value old, Value fresh) { return replace(Values{old}, Values{fresh}); }
  Outcome replace(const Values& old, const Values& fresh);

  // Records why a rule that nearly matched did not fire.
  template <class... Args>
  Outcome missed(std::string_view pattern, const Args&... arguments) {
    return record_miss(formatted(pattern, arguments...));
  }

  // Removes a node that nothing reads. Dynamic nodes go only this way, as others may depend on their symbols.
  void erase(Node& node);

  // Removes the nodes emitted since begin() that nothing reads.
  void discard_unused();

 private:
  struct Inheritance {
    Origins of_views;
    Origins of_computations;
  };

  Outcome record_miss(std::string reason);
  void redirect(Value old, Value fresh);
  bool is_dead(const Node& node) const;
  Inheritance erase_from(Node& node, const std::string& fate);

  Graph& graph_;
  std::string rule_;
  Origins root_origins_;
  int first_new_ = 0;  // Nodes with this id or a later one were emitted by the current step.
};

}  // namespace cutaway
