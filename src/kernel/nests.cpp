#include "kernel/nests.h"

#include <algorithm>

#include "kernel/prepare.h"
#include "ops/builder.h"

namespace cutaway {
namespace {

using Kind = Nest::Kind;

constexpr size_t kMostMembers = 96;  // Bounds registers, parameters and compile time.
// Scattered stores are slow. Up to this many elements they still cost less than another launch.
constexpr int64_t kMostScattered = 1 << 18;

bool has_epilogue(Value value) { return value.as<MatMul>() || value.as<Conv>() || value.as<ConvTranspose>(); }

bool keeps_innermost_axis(const Ints& permutation, const Ints& operand_sizes) {
  Ints moved = permutation;
  std::erase_if(moved, [&](int64_t axis) { return operand_sizes[axis] == 1; });
  return moved.empty() || moved.back() == std::ranges::max(moved);
}

Value without_casts(Value value) {
  while (value.as<Cast>()) value = value.operand(0);
  return value;
}

// Whether `a` is `b`, or one step from it, as x * x is from x.
bool follows_from(Value a, Value b) {
  const auto is_b = [&](Value value) { return without_casts(value) == without_casts(b); };
  return is_b(a) || (without_casts(a).as<Map>() && std::ranges::any_of(without_casts(a).node().operands(), is_b));
}

// Whether this map lies between attention's scores and their softmax. That kernel reads the scores in any case, whereas
// a product of two computed f32 values is a library's, where an epilogue costs a pass of its own.
bool prepares_softmax(Value value) {
  const auto is_scores = [](Value operand) {
    return operand.as<MatMul>() && operand.dtype() == DType::f32 && !constant_of(operand.operand(1));
  };
  if (std::ranges::none_of(value.node().operands(), is_scores)) return false;
  while (value.as<Map>() && value.use_count() == 1 && !value.is_output()) value = value.readers()[0]->result();
  return value.as<Map>() &&
         std::ranges::any_of(value.node().users(), [](const Node* user) { return user->op().is<Reduce>(); });
}

// Each nest has a time, and reads only from earlier ones: that is what rules out cycles.
class NestFinder {
 public:
  explicit NestFinder(int id_limit) : free_ready_(id_limit, -1) { nests_.homes.resize(id_limit); }

  Nests find(const Values& values) && {
    for (const Value value : values) {
      place(value);
      for (const Value operand : value.node().operands()) {
        free_ready_[value.node().id()] = std::max(free_ready_[value.node().id()], ready(operand));
        if (nest_of(operand) >= 0 && nest_of(operand) != nest_of(value)) timings_[nest_of(operand)].is_read = true;
      }
    }
    return std::move(nests_);
  }

 private:
  struct Timing {
    int time = 0;
    bool is_read = false;  // Until it is, the nest can still be put off.
  };

  int nest_of(Value value) const { return nests_.home(value).nest; }
  int ready(Value value) const {
    return nest_of(value) < 0 ? free_ready_[value.node().id()] : timings_[nest_of(value)].time;
  }

  void place(Value value) {
    if (has_epilogue(value)) {
      const int64_t columns = value.dim(-1).value();
      const Ints extents{count_of(value) / columns, columns};
      open({Kind::epilogue, extents, 2}, value, flattened(axes_over(extents), extents));
    } else if (is_anchor(value)) {
      open({Kind::opaque}, value, 0);
    } else if (const auto* pool = value.as<Pool>()) {
      const Ints sizes = sizes_of(value);
      Nest nest{Kind::window, sizes, value.rank()};
      nest.extents.insert(nest.extents.end(), pool->taps.begin(), pool->taps.end());
      open(std::move(nest), value, flattened(axes_over(sizes), sizes));
    } else if (value.as<Reduce>()) {
      if (!join_as_reduction(value) && !join_sibling_reduction(value)) open_reduction(value);
    } else if (value.as<Map>() || value.as<Cast>() || value.as<Broadcast>()) {
      if ((!prepares_softmax(value) && join_as_map(value)) || !value.as<Map>()) return;
      nests_.open_pointwise(value);
      timings_.push_back({clock_++});
    } else if (value.as<Reshape>() || value.as<Transpose>() || value.as<Roll>()) {
      join_as_rearrangement(value);
    }
  }

  int open(Nest nest, Value value, Index element) {
    const int id = static_cast<int>(nests_.all.size());
    nests_.all.push_back(std::move(nest));
    timings_.push_back({clock_++});
    settle(value, {id, std::move(element)});
    return id;
  }

  void settle(Value value, Home home) {
    nests_.all[home.nest].members.push_back(value);
    nests_.homes[value.node().id()] = std::move(home);
  }

  // Settles it if its operands from elsewhere are ready in time, or if the nest can wait for them.
  bool enter(Value value, Home home) {
    Timing& timing = timings_[home.nest];
    const bool is_late = std::ranges::any_of(value.node().operands(), [&](Value operand) {
      return nest_of(operand) != home.nest && ready(operand) >= timing.time;
    });
    if ((is_late && timing.is_read) || nests_.all[home.nest].members.size() >= kMostMembers) return false;
    if (is_late) timing.time = clock_++;
    settle(value, std::move(home));
    return true;
  }

  // Where `value` is computed in the nest of `operand`, if it can be.
  std::optional<Index> element_beside(Value value, Value operand) const {
    const Home& home = nests_.home(operand);
    const Nest& nest = nests_.all[home.nest];
    if (count_of(value) == count_of(operand)) return home.element;
    const Ints domain(nest.extents.begin() + nest.parallel_axes, nest.extents.end());
    if (nest.kind != Kind::reduction || count_of(value) != product(nest.extents) ||
        count_of(operand) * product(domain) != count_of(value)) {
      return {};
    }
    // A result of the reduction is broadcast back over the domain.
    const Ints sizes = sizes_of(value);
    Ints narrow = sizes_of(operand);
    narrow.insert(narrow.begin(), sizes.size() - narrow.size(), 1);
    Ints added;
    for (size_t axis = 0; axis < sizes.size(); ++axis) added.push_back(sizes[axis] / narrow[axis]);
    return flattened(unflattened(home.element, narrow), sizes) +
           flattened(unflattened(flattened(axes_over(domain, nest.parallel_axes), domain), added), sizes);
  }

  bool reads_members_in_step(Value value, const Home& home) const {
    return std::ranges::all_of(value.node().operands(), [&](Value operand) {
      if (nest_of(operand) != home.nest) return true;
      if (count_of(operand) == count_of(value)) return nests_.home(operand).element == home.element;
      const Ints sizes = sizes_of(operand);
      return nests_.home(operand).element ==
             flattened(unbroadcast(unflattened(home.element, sizes_of(value)), sizes), sizes);
    });
  }

  bool join_as_map(Value value) {
    Values hosts = value.node().operands();
    std::erase_if(hosts,
                  [&](Value host) { return nest_of(host) < 0 || nests_.all[nest_of(host)].kind == Kind::opaque; });
    // A nest that must run anyway comes first, and the latest of those.
    const auto preference = [&](Value host) {
      return std::tuple(nests_.all[nest_of(host)].kind != Kind::pointwise, ready(host), count_of(host));
    };
    std::ranges::stable_sort(hosts, std::greater(), preference);
    return std::ranges::any_of(hosts, [&](Value host) {
      const std::optional<Index> element = element_beside(value, host);
      if (!element) return false;
      const Home home{nest_of(host), *element};
      return reads_members_in_step(value, home) && enter(value, home);
    });
  }

  void join_as_rearrangement(Value value) {
    Home home = nests_.home(value.operand(0));
    if (home.nest < 0 || nests_.all[home.nest].kind == Kind::opaque) return;
    if (!value.as<Reshape>()) {
      // All members of a pointwise nest share one element, which lets a reduction take the nest over.
      if (nests_.all[home.nest].kind == Kind::pointwise) return;
      const Ints sizes = sizes_of(value.operand(0));
      Coordinates at = unflattened(home.element, sizes);
      if (const auto* roll = value.as<Roll>()) {
        at[roll->axis] = (at[roll->axis] - roll->start) % sizes[roll->axis];
      } else {
        const Ints& permutation = value.as<Transpose>()->permutation;
        if (count_of(value) > kMostScattered && !keeps_innermost_axis(permutation, sizes)) return;
        at = permuted(at, permutation);
      }
      home.element = flattened(at, sizes_of(value));
      if (is_intricate(home.element)) return;
    }
    enter(value, std::move(home));
  }

  bool join_as_reduction(Value value) {
    const Home& source = nests_.home(value.operand(0));
    if (source.nest < 0) return false;
    const Nest& nest = nests_.all[source.nest];
    if (nest.kind != Kind::reduction || count_of(value.operand(0)) != product(nest.extents) ||
        count_of(value) != product(std::span(nest.extents).first(nest.parallel_axes))) {
      return false;
    }
    const Ints sizes = sizes_of(value);
    const Index element = flattened(unbroadcast(unflattened(source.element, sizes_of(value.operand(0))), sizes), sizes);
    for (int axis = nest.parallel_axes; axis < std::ssize(nest.extents); ++axis) {
      if (element.depends_on(axis)) return false;
    }
    return enter(value, {source.nest, element, source.element});
  }

  // The mean of x and that of x * x are taken in one pass.
  bool join_sibling_reduction(Value value) {
    if (!last_reduction_ || last_reduction_.shape() != value.shape()) return false;
    const Value mine = value.operand(0);
    const Value theirs = last_reduction_.operand(0);
    return mine.shape() == theirs.shape() && nest_of(mine) != nest_of(last_reduction_) &&
           (follows_from(mine, theirs) || follows_from(theirs, mine)) && enter(value, nests_.home(last_reduction_));
  }

  void open_reduction(Value value) {
    const Ints& reduced = value.as<Reduce>()->axes;
    const Ints sizes = sizes_of(value.operand(0));
    Ints order = identity_permutation(value.rank());
    std::ranges::stable_partition(order, [&](int64_t axis) { return !std::ranges::binary_search(reduced, axis); });
    Nest nest{Kind::reduction, permuted(sizes, order), value.rank() - static_cast<int>(reduced.size())};
    const Coordinates at = permuted(axes_over(nest.extents), inverse_permutation(order));
    const Index element = flattened(unbroadcast(at, sizes_of(value)), sizes_of(value));
    const Index operand_element = flattened(at, sizes);

    if (const int before = nest_of(value.operand(0)); before >= 0 && nests_.all[before].kind == Kind::pointwise) {
      nest.members = std::move(nests_.all[before].members);
      for (const Value member : nest.members) nests_.homes[member.node().id()].element = operand_element;
      nests_.all[before] = std::move(nest);
      settle(value, {before, element});
    } else {
      open(std::move(nest), value, element);
    }
    nests_.homes[value.node().id()].reduced = operand_element;
    last_reduction_ = value;
  }

  Nests nests_;
  std::vector<Timing> timings_;  // By nest.
  std::vector<int> free_ready_;  // By node id, for values with no home: the time of the last nest that they need.
  int clock_ = 0;
  Value last_reduction_;
};

}  // namespace

int Nests::open_pointwise(Value value) {
  const Ints sizes = sizes_of(value);
  all.push_back({Kind::pointwise, sizes, value.rank(), {value}});
  homes[value.node().id()] = {static_cast<int>(all.size()) - 1, flattened(axes_over(sizes), sizes)};
  return home(value).nest;
}

bool is_anchor(Value value) {
  return value.node().op().role() != Role::source &&
         !(only_moves(value) || value.as<Map>() || value.as<Cast>() || value.as<Reduce>() || value.as<Pool>() ||
           value.as<Pad>() || value.as<Concat>() || value.as<Gather>() || value.as<GatherElements>() ||
           value.as<Iota>());
}

Nests find_nests(const Values& values, int id_limit) { return NestFinder(id_limit).find(values); }

}  // namespace cutaway
