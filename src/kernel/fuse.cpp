#include "kernel/fuse.h"

#include <algorithm>
#include <map>
#include <set>

#include "kernel/lower.h"
#include "kernel/prepare.h"
#include "ops/movement.h"

namespace cutaway {
namespace {

// The values to store for the graph's outputs. Where one needs a copy, that is added to the graph and to `values`.
Values claim_outputs(Graph& graph, Values& values) {
  Values claimed;
  std::set<Value> taken;
  for (const Output& output : graph.outputs()) {
    Value holder = count_of(output.value) == 0 ? Value() : without_reshapes(output.value);
    if (holder && (holder.node().op().role() == Role::source || !taken.insert(holder).second)) {
      graph.set_current_origins(output.value.node().origins());
      holder = values.emplace_back(graph.emit(Cast{holder.dtype()}, {holder}));
    }
    claimed.push_back(holder);
  }
  return claimed;
}

std::map<Value, size_t> producers_of(const std::vector<Group>& groups) {
  std::map<Value, size_t> producers;
  for (size_t id = 0; id < groups.size(); ++id) {
    for (const Value output : groups[id].outputs) producers[output] = id;
  }
  return producers;
}

// Keeps to the order of the nests where it can, which is the graph's.
std::vector<Group> in_running_order(std::vector<Group> groups) {
  const std::map<Value, size_t> producers = producers_of(groups);
  std::vector<std::vector<size_t>> readers(groups.size());
  std::vector<int> missing(groups.size());
  std::set<size_t> runnable;
  for (size_t id = 0; id < groups.size(); ++id) {
    for (const Value input : groups[id].inputs) {
      if (input.node().op().role() == Role::source) continue;
      readers[producers.at(input)].push_back(id);
      ++missing[id];
    }
    if (missing[id] == 0) runnable.insert(id);
  }
  std::vector<Group> ordered;
  while (!runnable.empty()) {
    const size_t id = runnable.extract(runnable.begin()).value();
    ordered.push_back(std::move(groups[id]));
    for (const size_t reader : readers[id]) {
      if (--missing[reader] == 0) runnable.insert(reader);
    }
  }
  ensure(ordered.size() == groups.size(), "fusion made a cycle");
  return ordered;
}

// A reshape of an output belongs to the group that stores it. Fates count only for nodes that no group claims.
void account_for_origins(Graph& graph, Schedule& schedule) {
  for (const Node* node : graph.nodes()) {
    graph.provenance().record_fate(node->origins(), node->op().role() == Role::source ? "folded" : "dead");
  }
  const std::map<Value, size_t> producers = producers_of(schedule.groups);
  for (size_t position = 0; position < schedule.outputs.size(); ++position) {
    const auto producer = producers.find(schedule.outputs[position]);
    if (producer == producers.end()) continue;
    for (Value value = graph.outputs()[position].value; value.as<Reshape>(); value = value.operand(0)) {
      merge_into(schedule.groups[producer->second].origins, value.node().origins());
    }
  }
}

}  // namespace

Schedule fuse(Graph& graph, const FusionPolicy& policy) {
  prepare_for_fusion(graph, policy);
  Values values;
  for (const Node* node : graph.nodes()) {
    ensure(node->op().role() != Role::dynamic && node->types().size() == 1, "cannot fuse a {}", node->op().name());
    if (count_of(node->result()) > 0) values.push_back(node->result());
  }
  Schedule schedule{.outputs = claim_outputs(graph, values)};
  Values stored_outputs = schedule.outputs;
  std::erase(stored_outputs, Value());

  Nests nests = find_nests(values, graph.id_limit());
  const Cuts cuts = choose_cuts(values, stored_outputs, nests, policy);
  std::vector<bool> lowered(nests.all.size());
  for (const Value value : values) {
    const int nest = nests.home(value).nest;
    if (nest < 0 || !cuts.is_stored(value) || lowered[nest]) continue;
    lowered[nest] = true;
    schedule.groups.push_back(lower(nest, nests, cuts));
  }
  schedule.groups = in_running_order(std::move(schedule.groups));
  account_for_origins(graph, schedule);
  return schedule;
}

}  // namespace cutaway
