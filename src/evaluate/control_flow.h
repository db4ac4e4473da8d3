#pragma once

#include <vector>

#include "ir/graph.h"
#include "ops/dynamic.h"

// What If and Loop mean, for any kind of `Array` that has a shape(), wherever it lives. A `Machine` has:
//   std::vector<Array> run(const Graph&, const std::vector<Array>&, const Bindings&);
//   Tensor to_host(const Array&);
//   Array from_host(const Tensor&);
//   Array stack(const std::vector<Array>&);    along a new first axis; never given none, or unequal shapes
namespace cutaway {

// An If's branches or a Loop's body. Other nodes have none.
std::vector<std::shared_ptr<const Graph>> subgraphs_of(const Node& node);

// What a loop that never ran stacks: nothing, in a shape whose unknown sizes are 0.
Tensor empty_stack(const Type& type, const Bindings& bindings);

[[noreturn]] void throw_unequal_slices(const Ints& first, const Ints& later);

template <class Machine, class Arrays>
Arrays run_if(Machine& machine, const If& op, const Arrays& operands, const Bindings& bindings) {
  const bool condition = machine.to_host(operands[0]).get(0).integer() != 0;
  return machine.run(condition ? *op.then_branch : *op.else_branch, {operands.begin() + 1, operands.end()}, bindings);
}

template <class Machine, class Arrays>
Arrays run_loop(Machine& machine, const Loop& op, const Arrays& operands, const Bindings& bindings) {
  const int64_t most_trips = machine.to_host(operands[0]).get(0).integer();
  bool goes_on = machine.to_host(operands[1]).get(0).integer() != 0;
  const auto single = [&](int input, int64_t value) {
    const Type& type = op.body->inputs()[input].type();
    return machine.from_host(Tensor::filled(type.dtype, Ints(type.rank(), 1), value));
  };

  Arrays state = operands;
  state[1] = single(1, 1);
  std::vector<Arrays> slices(op.results.size() - op.carried);
  for (int64_t trip = 0; trip < most_trips && goes_on; ++trip) {
    state[0] = single(0, trip);
    const Arrays results = machine.run(*op.body, state, bindings);
    goes_on = machine.to_host(results[0]).get(0).integer() != 0;
    for (int i = 0; i < op.carried; ++i) state[2 + i] = results[1 + i];
    for (size_t i = 0; i < slices.size(); ++i) {
      const auto& slice = slices[i].emplace_back(results[1 + op.carried + i]);
      if (slice.shape() != slices[i][0].shape()) throw_unequal_slices(slices[i][0].shape(), slice.shape());
    }
  }

  Arrays results(state.begin() + 2, state.begin() + 2 + op.carried);
  for (const Arrays& parts : slices) {
    const Type& type = op.results[results.size()];
    results.push_back(parts.empty() ? machine.from_host(empty_stack(type, bindings)) : machine.stack(parts));
  }
  return results;
}

}  // namespace cutaway
