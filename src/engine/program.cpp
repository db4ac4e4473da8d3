#include "engine/program.h"

#include <algorithm>
#include <set>

#include "evaluate/binding.h"
#include "evaluate/control_flow.h"
#include "evaluate/cut.h"
#include "evaluate/evaluate.h"

namespace cutaway {
namespace {

constexpr size_t kMostPlans = 32;

// Each stage that reads one of these gets a copy of the node.
bool is_repeatable(const Node& node) { return node.op().role() == Role::source && !node.op().is<Input>(); }

// A subgraph's own symbols, as far as the sizes of the node's operands tell them.
Bindings bindings_inside(const Node& node, const Graph& subgraph, Bindings bindings) {
  const size_t skipped = node.operands().size() - subgraph.inputs().size();
  for (size_t i = 0; i < subgraph.inputs().size(); ++i) {
    const Shape shape = substituted(node.operands()[skipped + i].shape(), bindings);
    if (is_static(shape)) try_bind(subgraph.inputs()[i].shape(), to_ints(shape), bindings);
  }
  return bindings;
}

std::vector<size_t> positions_among(const Values& all, const Values& some) {
  std::map<Value, size_t> position_of;
  for (size_t i = 0; i < all.size(); ++i) position_of[all[i]] = i;
  std::vector<size_t> positions;
  for (const Value value : some) positions.push_back(position_of.at(value));
  return positions;
}

}  // namespace

bool Stage::is_sized_by(const Bindings& bindings) const {
  return std::ranges::all_of(symbols_, [&](const std::string& symbol) { return bindings.find(symbol).has_value(); });
}

std::shared_ptr<const CompiledPlan> Stage::plan_for(const Bindings& bindings, Compiler& compiler) const {
  Bindings key;
  for (const std::string& symbol : symbols_) {
    const std::optional<int64_t> value = bindings.find(symbol);
    ensure(value.has_value(), "the size `{}` is needed before anything tells it", symbol);
    key.set(symbol, *value);
  }
  const auto find = [&]() -> std::shared_ptr<const CompiledPlan> {
    const std::scoped_lock lock(cache_mutex_);
    const auto found = std::ranges::find(cache_, key, &Cached::first);
    if (found == cache_.end()) return nullptr;
    cache_.splice(cache_.begin(), cache_, found);
    return found->second;
  };
  if (auto plan = find()) return plan;

  // Threads that have their plan go on meanwhile, and those that want the same one wait for it.
  const std::scoped_lock compiling(compile_mutex_);
  if (auto plan = find()) return plan;
  std::shared_ptr<const CompiledPlan> plan;
  if (const std::scoped_lock lock(cache_mutex_); !cache_.empty()) plan = cache_.front().second;
  plan = compiler.compile(graph, key, plan.get());
  const std::scoped_lock lock(cache_mutex_);
  if (cache_.size() == kMostPlans) cache_.pop_back();
  cache_.emplace_front(std::move(key), plan);
  return plan;
}

Program::Program(std::shared_ptr<const Graph> graph, WeightStore& weights) : graph_(std::move(graph)) {
  // Even numbers are stretches, and odd ones the dynamic nodes between them.
  const std::vector<Node*> nodes = graph_->nodes();
  std::vector<int> place(graph_->id_limit(), -1);
  int last = 0;
  for (const Node* node : nodes) {
    if (node->op().role() == Role::dynamic) {
      place[node->id()] = last + 1;
      last += 2;
    } else if (node->op().role() != Role::source) {
      place[node->id()] = last;
    }
  }
  const auto place_of = [&](Value value) { return place[value.node().id()]; };

  Values results;
  for (const Output& output : graph_->outputs()) results.push_back(output.value);
  std::vector<Values> leaving(last + 1);
  std::set<Value> has_left;
  const auto note_read = [&](Value value, int reader) {
    const int writer = place_of(value);
    if (writer >= 0 && writer != reader && has_left.insert(value).second) leaving[writer].push_back(value);
  };
  for (const Value result : results) note_read(result, last + 1);
  std::vector<const Node*> driven;
  for (const Node* node : nodes) {
    for (const Value operand : node->operands()) note_read(operand, place[node->id()]);
    if (node->op().role() == Role::dynamic) driven.push_back(node);
  }

  std::map<Value, Stage*> last_reader;
  for (int here = 0; here <= last; here += 2) {
    Stage& stage = stages_.emplace_back();
    Cut cut = cut_out(*graph_, leaving[here],
                      [&](Value value) { return place_of(value) != here && !is_repeatable(value.node()); });
    stage.graph = std::move(cut.graph);
    stage.inputs = std::move(cut.inputs);
    stage.outputs = leaving[here];
    stage.symbols_ = free_symbols(stage.graph);
    for (const Value input : stage.inputs) last_reader[input] = &stage;
    if (here == last) break;
    stage.driven = driven[here / 2];
    for (const Value operand : stage.driven->operands()) last_reader[operand] = &stage;
    place_sources(stage.driven->operands(), weights);
    for (std::shared_ptr<const Graph>& subgraph : subgraphs_of(*stage.driven)) {
      stage.subprograms.push_back(std::make_unique<Program>(std::move(subgraph), weights));
    }
  }
  for (const Value result : results) last_reader.erase(result);
  for (const auto& [value, stage] : last_reader) stage->dying.push_back(value);
  place_sources(results, weights);
  positions_of_first_inputs_ = positions_among(graph_->inputs(), stages_.front().inputs);
}

void Program::place_sources(const Values& values, WeightStore& weights) {
  for (const Value value : values) {
    if (const auto* constant = value.as<Constant>()) {
      constants_.try_emplace(value, constant->tensor, weights.plain(constant->tensor));
    }
  }
}

Array Program::source(Value value, const Bindings& bindings) const {
  if (const auto found = constants_.find(value); found != constants_.end()) return found->second;
  ensure(is_repeatable(value.node()), "`{}` is read before it is computed", value.name());
  return Array(evaluate(value.node().op().substituted(bindings), {})[0]);
}

const Stage* Program::only_stage() const {
  const Stage& stage = stages_.front();
  const bool is_all = stages_.size() == 1 && !stage.outputs.empty() &&
                      std::ranges::equal(stage.outputs, graph_->outputs(), {}, {}, &Output::value);
  return is_all ? &stage : nullptr;
}

void Program::plan_ahead(const Bindings& bindings, Compiler& compiler, StagePlans& plans) const {
  for (const Stage& stage : stages_) {
    if (!stage.outputs.empty() && stage.is_sized_by(bindings)) plans[&stage] = stage.plan_for(bindings, compiler);
    for (const std::unique_ptr<Program>& subprogram : stage.subprograms) {
      try {
        subprogram->plan_ahead(bindings_inside(*stage.driven, subprogram->graph(), bindings), compiler, plans);
      } catch (const Error& error) {
        // A branch may be there for other sizes than these. If it does run, the same error comes then.
        if (error.blame() != Blame::input) throw;
      }
    }
  }
}

}  // namespace cutaway
