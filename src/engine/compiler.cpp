#include "engine/compiler.h"

#include <algorithm>

#include "backends/reference/backend.h"
#include "base/codes.h"
#include "base/files.h"
#include "base/thread_pool.h"
#include "engine/devices.h"
#include "ops/indexing.h"
#include "passes/passes.h"

namespace cutaway {
namespace {

constexpr int32_t kFirstNodeCode = 2;  // 0 is no fault, and 1 one of no known node.

// Names the ONNX node in the group that takes indices.
int32_t fault_code(const Group& group) {
  std::vector<const Node*> seen;
  for (Values pending = group.outputs; !pending.empty();) {
    const Value value = pending.back();
    const Node& node = value.node();
    pending.pop_back();
    if (std::ranges::count(group.inputs, value) > 0 || std::ranges::count(seen, &node) > 0) continue;
    const bool takes_indices = node.op().is<Gather>() || node.op().is<GatherElements>() || node.op().is<Scatter>();
    if (takes_indices && !node.origins().empty()) return kFirstNodeCode + node.origins().front();
    seen.push_back(&node);
    pending.insert(pending.end(), node.operands().begin(), node.operands().end());
  }
  return 1;
}

// Gives each value that a group reads or writes a buffer, and each group a layer with no step yet.
void lay_out_buffers(CompiledPlan& plan) {
  const auto add = [&](Value value, Buffer::Place place, size_t position) {
    const auto [entry, is_new] = plan.buffer_of.try_emplace(value, plan.buffers.size());
    if (is_new) plan.buffers.push_back({place, value.type().bytes(), position});
    return entry->second;
  };
  for (size_t i = 0; i < plan.graph.inputs().size(); ++i) add(plan.graph.inputs()[i], Buffer::Place::input, i);
  for (size_t i = 0; i < plan.schedule.outputs.size(); ++i) {
    if (plan.schedule.outputs[i]) add(plan.schedule.outputs[i], Buffer::Place::output, i);
  }
  for (const Group& group : plan.schedule.groups) {
    Layer& layer = plan.layers.emplace_back(Layer{.fault_code = fault_code(group)});
    for (const Value input : group.inputs) {
      // Nothing writes a value with no elements, and nothing reads its address.
      const bool is_given = input.as<Constant>() || input.type().bytes() == 0;
      layer.inputs.push_back(add(input, is_given ? Buffer::Place::constant : Buffer::Place::arena, 0));
    }
    for (const Value output : group.outputs) layer.outputs.push_back(add(output, Buffer::Place::arena, 0));
  }
}

void place_constants(CompiledPlan& plan, WeightStore& weights) {
  std::vector<const Tensor*> read(plan.buffers.size());
  for (size_t index = 0; index < plan.layers.size(); ++index) {
    const Layer& layer = plan.layers[index];
    for (int i = 0; i < std::ssize(layer.inputs); ++i) {
      const auto* constant = plan.schedule.groups[index].inputs[i].as<Constant>();
      if (constant && layer.step->reads_input(i)) read[layer.inputs[i]] = &constant->tensor;
    }
  }
  ThreadPool::shared().for_each(std::ssize(read), [&](int64_t buffer, int /*thread*/) {
    if (read[buffer]) plan.buffers[buffer].constant = weights.plain(*read[buffer]);
  });
}

std::optional<SourceNode> first_source(const Group& group) {
  if (group.origins.empty()) return std::nullopt;
  return group.outputs.at(0).graph().provenance().nodes[group.origins.front()];
}

void report_rejection(Journal& journal, const Group& group, const std::string& tactic, const std::string& reason) {
  Error finding = Error(codes::tactic_rejected, "the tactic `{}` for {} was not used: {}", tactic, title(group), reason)
                      .help("the engine is still right; please report this, with the model and `cutaway doctor`");
  finding.primary().node = first_source(group);
  log_detail("REJECTED: {}", finding.what());
  journal.warn(finding);
}

std::vector<Contest> gather_contests(const std::vector<Group>& groups, Backend& backend) {
  std::vector<Contest> contests;
  std::map<std::string, size_t> by_key;
  for (const Group& group : groups) {
    Choice choice = open_choice(group);
    const auto [entry, is_new] = by_key.try_emplace(choice.key, contests.size());
    if (is_new) contests.push_back({.tactics = backend.tactics(group), .choice = std::move(choice)});
    contests[entry->second].groups.push_back(&group);
  }
  return contests;
}

}  // namespace

std::optional<SourceNode> node_of_fault(const Provenance& provenance, int32_t code) {
  if (code < kFirstNodeCode || code - kFirstNodeCode >= std::ssize(provenance.nodes)) return std::nullopt;
  return provenance.nodes[code - kFirstNodeCode];
}

Compiler::Compiler(const BuildOptions& options)
    : forced_tactic_(options.forced_tactic),
      precision_(options.precision),
      disk_(options.use_cache ? cache_folder() : "", journal_),
      code_(std::make_shared<CodeStore>(disk_)),
      backend_(open_backend(options, code_, journal_, device_reason_)),
      weights_(backend_->device()) {}

void Compiler::begin_build(double seconds) {
  is_building_ = true;
  if (seconds > 0) tuner_.emplace(device(), weights_, journal_, seconds);
}

void Compiler::end_build() {
  is_building_ = false;
  tuner_.reset();
  disk_.trim();
}

std::string Compiler::fingerprint() const {
  return formatted("cutaway {}; {}; {}", CUTAWAY_VERSION, precision_, backend_->fingerprint());
}

Findings Compiler::findings() const {
  const std::scoped_lock lock(mutex_);
  return {fingerprint(), device().description(), choices_, code_->kept()};
}

bool Compiler::adopt(const Findings& findings) {
  if (findings.fingerprint != fingerprint()) return false;
  const std::scoped_lock lock(mutex_);
  choices_ = findings.choices;
  code_->keep(findings.code);
  return true;
}

std::string Compiler::disk_key(const Contest& contest) const {
  std::string key = formatted("choice {}; {}", contest.choice.key, fingerprint());
  for (const Tactic& tactic : contest.tactics) key += "; " + tactic.name;
  return key;
}

// Settles a contest without timing, where that can be done. Returns whether it could.
bool Compiler::recall(Contest& contest) {
  Choice& choice = contest.choice;
  const auto take = [&](const std::string& tactic, const char* reason) {
    choice.tactic = tactic;
    choice.chosen_by = reason;
    return true;
  };
  const auto take_whole = [&](const Choice& known) {
    if (!find_tactic(contest.tactics, known.tactic)) return false;
    choice = known;
    return true;
  };
  if (contest.tactics.empty()) return true;
  if (!forced_tactic_.empty()) {
    const auto forced = std::ranges::find_if(
        contest.tactics, [&](const Tactic& tactic) { return tactic.name.find(forced_tactic_) != std::string::npos; });
    return forced == contest.tactics.end() ? take(contest.tactics[0].name, "rank") : take(forced->name, "force");
  }
  if (const auto own = std::ranges::find(choices_, choice.key, &Choice::key); own != choices_.end()) {
    if (take_whole(*own)) return true;
  }
  if (contest.tactics.size() == 1) return take(contest.tactics[0].name, "rank");
  if (!tuner_) {
    const Choice* nearest = nearest_choice(choices_, choice, contest.tactics);
    return nearest ? take(nearest->tactic, "nearest size") : take(contest.tactics[0].name, "rank");
  }
  const std::optional<std::string> text = disk_.find(disk_key(contest));
  if (!text) return false;
  const Choice stored = choice_from_json(Json::parse(*text, "the cache"));
  return stored.cut_short_at.value_or(tuner_->budget()) >= tuner_->budget() && take_whole(stored);
}

void Compiler::choose(std::vector<Contest>& contests) {
  std::vector<Contest*> open;
  for (Contest& contest : contests) {
    if (!recall(contest)) open.push_back(&contest);
  }
  if (!open.empty()) tuner_->decide(open);
  for (const Contest* contest : open) disk_.store(disk_key(*contest), to_json(contest->choice).dump());

  for (const Contest& contest : contests) {
    for (const Trial& trial : contest.choice.trials) {
      if (trial.is_faulty) report_rejection(journal_, *contest.groups[0], trial.tactic, trial.remark);
    }
    if (is_building_ && std::ranges::count(choices_, contest.choice.key, &Choice::key) == 0) {
      choices_.push_back(contest.choice);
    }
  }
}

// A borrowed or a ranked tactic may still be refused. Then the next one that builds is taken, and at last the host.
std::shared_ptr<const Step> Compiler::build_step(const Group& group, Choice& choice) {
  std::vector<Tactic> tactics = backend_->tactics(group);
  std::ranges::stable_partition(tactics, [&](const Tactic& tactic) { return tactic.name == choice.tactic; });
  for (const Tactic& tactic : tactics) {
    const auto is_this_one_faulty = [&](const Trial& trial) { return trial.is_faulty && trial.tactic == tactic.name; };
    if (std::ranges::any_of(choice.trials, is_this_one_faulty)) continue;
    std::unique_ptr<Step> step;
    try {
      const auto build = [&] { step = tactic.build(weights_); };
      is_building_ ? code_->keep_what_is_used_by(build) : build();
    } catch (const Error& error) {
      if (error.blame() != Blame::ours || !forced_tactic_.empty()) throw;
      report_rejection(journal_, group, tactic.name, error.what());
    }
    if (!step) continue;
    if (tactic.name != choice.tactic) choice = {.tactic = tactic.name, .chosen_by = "rank"};
    return step;
  }

  Error finding =
      Error(codes::host_step, "{} has no kernel on {}, and runs on the reference evaluator", title(group),
            device().name())
          .note("its results are right, but it is slow{}", device().is_host() ? "" : ", and the GPU waits for it");
  finding.primary().node = first_source(group);
  journal_.warn(finding);
  choice = {.tactic = "host", .chosen_by = "rank"};
  return reference::make_host_step(group, device());
}

std::shared_ptr<const CompiledPlan> Compiler::compile(const Graph& graph, const Bindings& bindings) {
  const std::scoped_lock lock(mutex_);
  const Stopwatch clock;
  const auto plan = std::make_shared<CompiledPlan>();
  plan->graph = specialise(graph, bindings);
  simplify(plan->graph);
  plan->schedule = fuse(plan->graph, *backend_);
  lay_out_buffers(*plan);
  const std::vector<Group>& groups = plan->schedule.groups;
  const double fused = clock.seconds();

  std::vector<Contest> contests = gather_contests(groups, *backend_);
  choose(contests);
  const double chosen = clock.seconds();

  // Each signature's first group comes first, since the others would only wait for its code.
  std::vector<std::pair<size_t, size_t>> order;
  plan->choices.resize(groups.size());
  for (const Contest& contest : contests) {
    for (size_t rank = 0; rank < contest.groups.size(); ++rank) {
      order.emplace_back(rank, contest.groups[rank] - groups.data());
      plan->choices[order.back().second] = contest.choice;
    }
  }
  std::ranges::sort(order);
  journal_.begin("planning", static_cast<int>(groups.size()));
  ThreadPool::shared().for_each(std::ssize(order), [&](int64_t job, int /*thread*/) {
    const size_t index = order[job].second;
    plan->layers[index].step = build_step(groups[index], plan->choices[index]);
    journal_.advance();
  });
  contests.clear();
  code_->forget_the_rest();
  place_constants(*plan, weights_);
  lay_out_arena(*plan);
  if (is_building_) {
    log_detail("planned {} layers: fusing took {:.2f} s, choosing {:.2f} s, compiling and packing {:.2f} s",
               groups.size(), fused, chosen - fused, clock.seconds() - chosen);
  }
  return plan;
}

}  // namespace cutaway
