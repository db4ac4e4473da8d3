#include "ir/rewriter.h"

#include <algorithm>
#include <utility>

namespace cutaway {
namespace {

// Takes the place of an erased node's operator, so that its weights are freed.
struct Erased {
  static constexpr std::string_view name = "erased";
  static Types infer(const Operands& /*in*/) { return {}; }
};

void remove_one(std::vector<Node*>& users, const Node* user) { users.erase(std::ranges::find(users, user)); }

}  // namespace

Rewriter::Rewriter(Graph& graph) : graph_(graph), first_new_(graph.id_limit()) {
  for (int id = graph.id_limit(); id-- > 0;) {
    Node& node = *graph.nodes_[id];
    if (is_dead(node)) erase_from(node, node.op().role() == Role::source ? "folded" : "dead");
  }
}

int Rewriter::run(std::span<const Rule> rules) {
  Provenance& provenance = graph_.provenance();
  int fired = 0;
  const int64_t limit = 1000 + int64_t{200} * graph_.id_limit();
  for (int before = -1; before != fired;) {
    before = fired;
    std::vector<Node*> pending = graph_.nodes();
    std::ranges::reverse(pending);
    while (!pending.empty()) {
      Node& node = *pending.back();
      pending.pop_back();
      for (const Rule& rule : rules) {
        if (node.erased_) break;
        if (provenance.rewrites_left == 0) return fired;
        begin(rule.name, node);
        const Outcome outcome = rule.apply(*this, node.result());
        discard_unused();
        if (outcome != Outcome::replaced) continue;
        ensure(++fired < limit, "the rewrite `{}` does not come to an end", rule.name);
        if (provenance.rewrites_left > 0 && --provenance.rewrites_left == 0) {
          provenance.last_rewrite = formatted("{} at `{}`", rule.name, joined(provenance.names(root_origins_), "`, `"));
        }
        // New nodes come next, so that a change travels down the graph in one sweep.
        for (int id = graph_.id_limit(); id-- > first_new_;) pending.push_back(graph_.nodes_[id].get());
        break;
      }
    }
  }
  return fired;
}

void Rewriter::begin(std::string_view rule, const Node& root) {
  rule_ = rule;
  root_origins_ = root.origins();
  graph_.current_origins_ = root.origins();
  first_new_ = graph_.id_limit();
}

Outcome Rewriter::replace(const Values& old, const Values& fresh) {
  ensure(old.size() == fresh.size(), "`{}` replaces {} values by {}", rule_, old.size(), fresh.size());
  if (old == fresh) return Outcome::no_match;
  for (size_t i = 0; i < old.size(); ++i) {
    ensure(!provably_differ(old[i].type(), fresh[i].type()), "`{}` replaces {} by {}", rule_, old[i].type(),
           fresh[i].type());
    if (old[i] != fresh[i]) redirect(old[i], fresh[i]);
  }
  discard_unused();

  const bool folded = std::ranges::all_of(
      fresh, [](Value value) { return value.node().op().role() == Role::source && !value.as<Input>(); });
  Inheritance inheritance;
  for (const Value value : old) {
    if (!is_dead(value.node())) continue;
    const Inheritance more = erase_from(value.node(), folded ? "folded" : "merged by " + rule_);
    merge_into(inheritance.of_views, more.of_views);
    merge_into(inheritance.of_computations, more.of_computations);
  }
  for (int id = first_new_; id < graph_.id_limit(); ++id) {
    Node& node = *graph_.nodes_[id];
    const Origins& inherited = node.op().role() == Role::view ? inheritance.of_views : inheritance.of_computations;
    if (inherited.empty()) continue;
    // Origins that a rule chose for a node are kept; the default ones give way.
    if (node.origins_ == root_origins_) node.origins_ = inherited;
  }
  return Outcome::replaced;
}

void Rewriter::redirect(Value old, Value fresh) {
  std::erase_if(old.node().users_, [&](Node* user) {
    const auto operand = std::ranges::find(user->operands_, old);
    if (user->id() >= first_new_ || operand == user->operands_.end()) return false;
    *operand = fresh;
    fresh.node().users_.push_back(user);
    return true;
  });
  for (const int at : std::exchange(old.node().outputs_, {})) {
    Value& value = graph_.outputs_[at].value;
    if (value == old) value = fresh;
    value.node().outputs_.push_back(at);
  }
  std::erase_if(old.node().aliases_, [&](const Alias& alias) {
    if (alias.result == old.index()) graph_.add_alias(fresh, alias.tensor, alias.views);
    return alias.result == old.index();
  });
}

Outcome Rewriter::record_miss(std::string reason) {
  graph_.provenance().misses.insert({root_origins_, rule_, std::move(reason)});
  return Outcome::missed;
}

void Rewriter::erase(Node& node) {
  ensure(node.users_.empty(), "`{}` erases a {} that is still read", rule_, node.op().name());
  erase_from(node, "dead");
}

void Rewriter::discard_unused() {
  for (int id = graph_.id_limit(); id-- > first_new_;) {
    Node& node = *graph_.nodes_[id];
    if (!is_dead(node)) continue;
    // Older operands are left for replace(), which passes their origins on.
    for (const Value operand : node.operands_) remove_one(operand.node().users_, &node);
    node.operands_.clear();
    node.op_ = Erased{};
    node.erased_ = true;
  }
}

bool Rewriter::is_dead(const Node& node) const {
  return !node.erased_ && node.users_.empty() && node.outputs_.empty() && !node.op().is<Input>() &&
         node.op().role() != Role::dynamic;
}

Rewriter::Inheritance Rewriter::erase_from(Node& node, const std::string& fate) {
  Inheritance inheritance;
  for (std::vector<Node*> dying{&node}; !dying.empty();) {
    Node& next = *dying.back();
    dying.pop_back();
    const Role role = next.op().role();
    graph_.provenance().record_fate(next.origins_, role == Role::source ? "folded" : fate);
    if (role == Role::view) {
      merge_into(inheritance.of_views, next.origins_);
      for (Alias& alias : next.aliases_) {
        alias.views.insert(alias.views.begin(), next.op());
        graph_.add_alias(next.operands_[0], std::move(alias.tensor), std::move(alias.views));
      }
    } else if (role != Role::source) {
      merge_into(inheritance.of_computations, next.origins_);
    }
    for (const Value operand : next.operands_) {
      remove_one(operand.node().users_, &next);
      if (is_dead(operand.node())) dying.push_back(&operand.node());
    }
    next.operands_.clear();
    next.aliases_.clear();
    next.op_ = Erased{};
    next.erased_ = true;
  }
  return inheritance;
}

}  // namespace cutaway
