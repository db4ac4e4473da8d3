#include "kernel/cuts.h"

#include <algorithm>
#include <ranges>

#include "ops/builder.h"

namespace cutaway {
namespace {

// Costs count simple operations and loads for each element.
constexpr int64_t kCheap = 6;                  // Hidden behind the memory traffic of any kernel.
constexpr int64_t kMostDuplicated = 160;       // The cost of all copies of one expression, which bounds the code.
constexpr int64_t kWorthALaunch = 4 << 20;     // Repeated work that takes about as long as one more kernel.
constexpr int64_t kMostInlinedOperands = 192;  // In one nest. It bounds parameters and the depth of recursion.

constexpr int kLongestInlinedChain = 256;
constexpr int64_t kMostIndexGrowth = 256;

// One place at which a nest reads a value.
struct Access {
  int nest;
  uint64_t path;  // Equal paths in one nest read the same element at each point, and so share the work.
  int64_t evaluations;
  int depth = 0;
  int64_t index_growth = 1;  // At worst. A reshape repeats the whole index in each coordinate.
};

int64_t cost_of(Fn fn) {
  const bool is_slow =
      (fn >= Fn::sqrt && fn <= Fn::atanh) || (fn >= Fn::gelu && fn <= Fn::silu) || (fn >= Fn::pow && fn <= Fn::rem);
  return is_slow ? 8 : 1;
}

bool widens(Value value) { return value.as<Cast>() && byte_size(value.dtype()) > byte_size(value.operand(0).dtype()); }
// (wide(bytes) - zero) * scale. Each reader does it again, so that only the bytes are stored.
bool dequantises(Value value, int most_steps = 4) {
  if (widens(value)) return byte_size(value.operand(0).dtype()) == 1 && is_integer(value.operand(0).dtype());
  return most_steps > 0 && (is_map(value, Fn::mul) || is_map(value, Fn::sub) || is_map(value, Fn::add)) &&
         single_constant(value.operand(1)) && dequantises(value.operand(0), most_steps - 1);
}

int64_t long_axes(Value value) {
  return std::max<int64_t>(value.rank() - std::ranges::count(value.shape(), Size(1)), 1);
}

bool is_loop_result(Value value) { return is_anchor(value) || value.as<Reduce>() || value.as<Pool>(); }

// Goes from readers to operands, so that each value is judged with all of its accesses known.
class CutChooser {
 public:
  CutChooser(Nests& nests, const FusionPolicy& policy)
      : nests_(nests), policy_(policy), costs_(nests.homes.size()), accesses_(nests.homes.size()) {
    cuts_.stored.resize(nests.homes.size());
  }

  Cuts choose(const Values& values, const Values& outputs) && {
    for (const Value value : values) costs_[value.node().id()] = estimate_cost(value);
    for (const Value output : outputs) cuts_.stored[output.node().id()] = true;
    for (const Value value : values | std::views::reverse) {
      if (value.node().op().role() != Role::source) judge(value);
    }
    return std::move(cuts_);
  }

 private:
  bool runs_anyway(int nest) const { return nest >= 0 && nests_.all[nest].kind != Nest::Kind::pointwise; }

  // At most what it takes to get one element inside another nest.
  int64_t estimate_cost(Value value) const {
    if (value.node().op().role() == Role::source) return single_constant(value) ? 0 : 1;
    if (runs_anyway(nests_.home(value).nest)) return 1;
    if (only_moves(value) || value.as<Cast>()) return costs_[value.operand(0).node().id()];
    int64_t cost = value.as<Map>() ? cost_of(value.as<Map>()->fn) : 1;
    for (const Value operand : value.node().operands()) cost += costs_[operand.node().id()];
    return std::min(cost, kMostDuplicated + 1);
  }

  void judge(Value value) {
    const int id = value.node().id();
    std::vector<Access> accesses = std::move(accesses_[id]);
    int home = nests_.home(value).nest;
    const bool needed_at_home = std::erase_if(accesses, [&](const Access& access) { return access.nest == home; }) > 0;
    if (!accesses.empty() && !cuts_.stored[id]) cuts_.stored[id] = !should_inline(value, accesses, needed_at_home);
    if (cuts_.stored[id]) {
      accesses.clear();
      if (home < 0) home = nests_.open_pointwise(value);
    }
    for (const Access& access : accesses) inlined_operands_[access.nest] += std::ssize(value.node().operands());
    if (cuts_.stored[id] || needed_at_home) accesses.push_back({home, 0, count_of(value)});
    if (accesses.empty()) return;
    if (is_anchor(value)) return choose_views(value);
    for (const Access& access : accesses) pass_to_operands(value, access);
  }

  bool should_inline(Value value, const std::vector<Access>& accesses, bool needed_at_home) {
    const auto is_too_far = [](const Access& access) {
      return access.depth > kLongestInlinedChain || access.index_growth > kMostIndexGrowth;
    };
    if (is_loop_result(value) || (!value.as<Reshape>() && std::ranges::any_of(accesses, is_too_far))) return false;
    if (only_moves(value) || widens(value) || dequantises(value) || value.as<Iota>()) return true;
    if (runs_anyway(nests_.home(value).nest)) return follows_from_stored(value);

    int64_t evaluations = needed_at_home ? count_of(value) : 0;
    for (const Access& access : accesses) {
      if (inlined_operands_[access.nest] >= kMostInlinedOperands) return false;
      evaluations += access.evaluations;
    }
    const int64_t copies = std::ssize(accesses) + (needed_at_home ? 1 : 0);
    const int64_t repeated = evaluations - count_of(value);
    const int64_t cost = costs_[value.node().id()];
    if (copies == 1 && repeated <= 0) return true;
    if (cost * copies > kMostDuplicated || (needed_at_home && cost > 2)) return false;
    return cost <= kCheap || repeated <= kWorthALaunch / cost;
  }

  // Whether it is one cheap step from values that leave its nest in any case, as x * x is where x is normalised.
  bool follows_from_stored(Value value) const {
    if (!value.as<Map>() || cost_of(value.as<Map>()->fn) > 1) return false;
    const int home = nests_.home(value).nest;
    const auto is_elsewhere = [&](const Node* reader) { return nests_.homes[reader->id()].nest != home; };
    return std::ranges::all_of(value.node().operands(), [&](Value operand) {
      return single_constant(operand) ||
             (nests_.home(operand).nest == home && std::ranges::any_of(operand.node().users(), is_elsewhere));
    });
  }

  void choose_views(Value anchor) {
    std::vector<OperandView>& views = cuts_.views[anchor];
    for (int operand = 0; operand < std::ssize(anchor.node().operands()); ++operand) {
      views.push_back(choose_operand_view(anchor.node(), operand, policy_));
      cuts_.stored[views.back().buffer.node().id()] = true;
    }
  }

  void pass_to_operands(Value value, Access access) {
    if (value.as<Reduce>() || value.as<Pool>()) access.evaluations = product(nests_.all[access.nest].extents);
    ++access.depth;
    if (value.as<Reshape>())
      access.index_growth = std::min(access.index_growth * long_axes(value.operand(0)), kMostIndexGrowth + 1);
    uint64_t step = static_cast<uint64_t>(value.node().id()) << 8;
    for (const Value operand : value.node().operands()) {
      const bool in_step = value.as<Reduce>() || ((value.as<Map>() || value.as<Cast>() || value.as<Reshape>()) &&
                                                  count_of(operand) == count_of(value));
      const uint64_t path = in_step ? access.path : (access.path ^ ++step) * 0x9e3779b97f4a7c15U;
      std::vector<Access>& known = accesses_[operand.node().id()];
      const auto is_same = [&](const Access& other) { return other.nest == access.nest && other.path == path; };
      if (std::ranges::none_of(known, is_same))
        known.push_back({access.nest, path, access.evaluations, access.depth, access.index_growth});
    }
  }

  Nests& nests_;
  const FusionPolicy& policy_;
  Cuts cuts_;
  std::vector<int64_t> costs_;  // By node id, as are the accesses.
  std::vector<std::vector<Access>> accesses_;
  std::map<int, int64_t> inlined_operands_;  // By nest.
};

}  // namespace

Cuts choose_cuts(const Values& values, const Values& outputs, Nests& nests, const FusionPolicy& policy) {
  return CutChooser(nests, policy).choose(values, outputs);
}

}  // namespace cutaway
