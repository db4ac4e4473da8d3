#include "engine/compiler.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "backends/reference/backend.h"
#include "base/codes.h"
#include "base/environment.h"
#include "base/hash.h"
#include "base/thread_pool.h"
#include "engine/devices.h"
#include "engine/joins.h"
#include "engine/refine.h"
#include "engine/shared_steps.h"
#include "passes/passes.h"

namespace cutaway {

// A layer on its way to being built.
struct Compiler::Task {
  Work work;
  std::vector<Tactic> tactics;
  std::string heading;
};

namespace {

constexpr std::string_view kApart = "apart";

std::optional<SourceNode> first_source(const Group& group) {
  if (group.origins.empty()) return std::nullopt;
  return group.outputs.at(0).graph().provenance().nodes()[group.origins.front()];
}

void report_rejection(Journal& journal, const Work& work, const std::string& tactic, const std::string& reason) {
  Error finding = Error(codes::tactic_rejected, "the tactic `{}` for {} was not used: {}", tactic, work.title, reason)
                      .help("another one took its place; please report this, with the model and `cutaway doctor`");
  finding.primary().node = first_source(work.group);
  log_detail("REJECTED: {}", finding.what());
  journal.warn(finding);
}

std::string heading_of(const Group& group) {
  if (!is_logging()) return title(group);
  Types inputs = group.operand_types;
  Types outputs;
  for (size_t i = 0; !group.anchor && i < group.inputs.size(); ++i) inputs.push_back(group.inputs[i].type());
  for (const Value output : group.outputs) outputs.push_back(output.type());
  return formatted("{}: {} -> {}{}", title(group), joined(inputs, " "), joined(outputs, " "),
                   group.anchor ? "  " + to_string(*group.anchor) : "");
}

// What a joint tactic saves, in microseconds where it was timed at these sizes.
double gain_of(const Choice& choice) {
  if (choice.tactic == kApart || choice.chosen_by == "rank") return 0;
  if (choice.chosen_by != "timing") return 1;
  const auto apart = std::ranges::find(choice.trials, kApart, &Trial::tactic);
  return apart->microseconds.value_or(0) - choice.trials[0].microseconds.value_or(0);
}

size_t count_candidates(const auto& tasks) {
  std::set<std::string> keys;
  size_t count = 0;
  for (const auto& task : tasks) count += keys.insert(task.work.choice.key).second ? task.tactics.size() : 0;
  return count;
}

// Joins are timed last, but gain too much to go without when time is short. Their kernels take longer to compile.
double share_for_joins(size_t single_candidates, size_t joint_candidates) {
  constexpr double kWeight = 1.5;
  constexpr double kLargestShare = 0.4;
  const auto all = static_cast<double>(1 + single_candidates + joint_candidates);
  return std::min(kWeight * static_cast<double>(joint_candidates) / all, kLargestShare);
}

}  // namespace

Compiler::Compiler(const BuildOptions& options)
    : forced_tactic_(options.forced_tactic),
      precision_(options.precision),
      disk_(options.use_cache ? cache_folder() : "", journal_),
      code_(std::make_shared<CodeStore>(disk_)),
      backend_(open_backend(options, code_, journal_, device_reason_)),
      weights_(backend_->device()) {}

void Compiler::begin_build(double seconds) {
  is_building_ = true;
  if (seconds > 0 && !tuner_) tuner_.emplace(device(), weights_, journal_, seconds);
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
  for (const Choice& choice : findings.choices) remember(choice);
  code_->keep(findings.code);
  return true;
}

Choice* Compiler::remembered(const std::string& key) {
  const auto found = choice_positions_.find(key);
  return found == choice_positions_.end() ? nullptr : &choices_[found->second];
}

void Compiler::remember(const Choice& choice) {
  if (remembered(choice.key) != nullptr) return;
  choices_.push_back(choice);
  choice_positions_[choice.key] = choices_.size() - 1;
}

std::string Compiler::disk_key(const Choice& choice, const std::vector<Tactic>& tactics) const {
  std::string key = formatted("choice {}; {}", choice.key, fingerprint());
  for (const Tactic& tactic : tactics) key += "; " + tactic.name;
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
  if (const Choice* own = remembered(choice.key); own != nullptr && take_whole(*own)) return true;
  if (contest.tactics.size() == 1) return take(contest.tactics[0].name, "rank");
  if (!tuner_) {
    const Choice* nearest = nearest_choice(choices_, choice, contest.tactics);
    return nearest ? take(nearest->tactic, "nearest size") : take(contest.tactics[0].name, "rank");
  }
  const std::optional<std::string> text = disk_.find(disk_key(choice, contest.tactics));
  if (!text) return false;
  const Choice stored = choice_from_json(Json::parse(*text, "the cache"));
  return stored.cut_short_at.value_or(tuner_->budget()) >= tuner_->budget() && take_whole(stored);
}

void Compiler::choose(std::vector<Contest>& contests, double share_of_time) {
  std::vector<Contest*> open;
  for (Contest& contest : contests) {
    if (!recall(contest)) open.push_back(&contest);
  }
  if (!open.empty()) tuner_->decide(open, share_of_time);
  for (const Contest* contest : open) {
    disk_.store(disk_key(contest->choice, contest->tactics), to_json(contest->choice).dump());
    just_timed_.insert(contest->choice.key);
  }

  for (const Contest& contest : contests) {
    for (const Trial& trial : contest.choice.trials) {
      if (trial.is_faulty) report_rejection(journal_, *contest.work[0], trial.tactic, trial.remark);
    }
    if (is_building_) remember(contest.choice);
  }
}

// A borrowed or a ranked tactic may still be refused. Then the next one that builds is taken, and at last the host.
std::shared_ptr<const Step> Compiler::build_step(const Task& task, Choice& choice) {
  const Work& work = task.work;
  std::vector<Tactic> tactics = task.tactics;
  std::ranges::stable_partition(tactics, [&](const Tactic& tactic) { return tactic.name == kApart; });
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
      report_rejection(journal_, work, tactic.name, error.what());
    }
    if (!step) continue;
    if (tactic.name != choice.tactic) choice = {.tactic = tactic.name, .chosen_by = "rank"};
    return step;
  }

  Error finding =
      Error(codes::host_step, "{} has no kernel on {}, and runs on the reference evaluator", work.title,
            device().name())
          .note("its results are right, but it is slow{}", device().is_host() ? "" : ", and the GPU waits for it");
  finding.primary().node = first_source(work.group);
  journal_.warn(finding);
  choice = {.tactic = "host", .chosen_by = "rank"};
  return reference::make_host_step(work.group, device());
}

// Chooses once for each signature.
void Compiler::hold_contests(std::deque<Task>& tasks, double share_of_time) {
  std::vector<Contest> contests;
  std::map<std::string, size_t> by_key;
  for (Task& task : tasks) {
    const auto [entry, is_new] = by_key.try_emplace(task.work.choice.key, contests.size());
    if (is_new) contests.push_back({.heading = task.heading, .tactics = task.tactics, .choice = task.work.choice});
    contests[entry->second].work.push_back(&task.work);
  }
  choose(contests, share_of_time);
  for (Task& task : tasks) task.work.choice = contests[by_key[task.work.choice.key]].choice;
}

// The task for two groups as one layer. Its last tactic, which the others must beat and agree with, runs them apart.
Compiler::Task Compiler::joint_task(const Task& first, const Task& second, bool keeps, std::vector<Tactic> tactics) {
  const Work& a = first.work;
  const Work& b = second.work;
  tactics.push_back({std::string(kApart), [this, &first, &second, keeps](WeightStore& /*weights*/) {
                       Choice first_choice = first.work.choice;
                       Choice second_choice = second.work.choice;
                       return run_apart(first.work.group, build_step(first, first_choice), second.work.group,
                                        build_step(second, second_choice), keeps);
                     }});
  const auto between = std::ranges::find(b.group.inputs, a.group.outputs[0]) - b.group.inputs.begin();
  const Choice choice{digest(formatted("{} {} {}{}", a.choice.key, b.choice.key, between, keeps ? " kept" : "")),
                      a.choice.family + ", then " + b.choice.family, b.choice.sizes};
  return {{joined_group(a.group, b.group, keeps), a.title + "+" + b.title, choice, a.group.outputs[0]},
          std::move(tactics),
          first.heading + "\n  joined with " + second.heading};
}

std::shared_ptr<const CompiledPlan> Compiler::compile(const Graph& graph, const Bindings& bindings,
                                                      const CompiledPlan* previous) {
  const std::scoped_lock lock(mutex_);
  const Stopwatch clock;
  const auto plan = std::make_shared<CompiledPlan>();
  plan->graph = specialise(graph, bindings);
  simplify(plan->graph);
  plan->graph.provenance().rewrites_left = -1;  // What the fuser rewrites is not optional.
  Schedule schedule = fuse(plan->graph, *backend_);
  const std::vector<Group>& groups = schedule.groups;
  const double fused = clock.seconds();

  std::deque<Task> singles;
  for (Group& group : schedule.groups) {
    Choice choice = open_choice(group);
    group.sizes_vary = !is_building_ && remembered(choice.key) == nullptr;
    singles.push_back({{group, title(group), std::move(choice)}, backend_->tactics(group), heading_of(group)});
  }

  std::deque<Task> pairs;
  std::vector<Join> joins;
  for (const Join& join : possible_joins(schedule)) {
    const Group& first = groups[join.first];
    const Group& second = groups[join.second];
    std::vector<Tactic> tactics =
        join.keeps ? backend_->keeping_tactics(first, second) : backend_->joint_tactics(first, second);
    if (tactics.empty()) continue;
    pairs.push_back(joint_task(singles[join.first], singles[join.second], join.keeps, std::move(tactics)));
    joins.push_back(join);
  }
  hold_contests(singles, 1 - share_for_joins(count_candidates(singles), count_candidates(pairs)));
  hold_contests(pairs, 1);
  for (size_t i = 0; i < joins.size(); ++i) joins[i].gain = gain_of(pairs[i].work.choice);
  const double chosen = clock.seconds();

  std::vector<const Task*> tasks;
  for (const Task& task : singles) tasks.push_back(&task);
  for (const Join& join : best_joins(joins, groups.size())) {
    tasks[join.first] = nullptr;
    tasks[join.second] = &pairs[std::ranges::find(joins, join.first, &Join::first) - joins.begin()];
  }
  std::erase(tasks, nullptr);
  Steps steps = build_steps(tasks, plan->work, previous);
  refine(tasks, *plan, schedule.outputs, steps);
  static_cast<Assembly&>(*plan) = assemble(plan->graph, plan->work, schedule.outputs, steps, weights_);
  code_->forget_the_rest();
  if (is_building_) {
    log_detail("planned {} layers: fusing took {:.2f} s, choosing {:.2f} s, compiling and packing {:.2f} s",
               tasks.size(), fused, chosen - fused, clock.seconds() - chosen);
  }
  return plan;
}

void Compiler::refine(const std::vector<const Task*>& tasks, CompiledPlan& plan, const Values& outputs, Steps& steps) {
  constexpr double kShareOfBudget = 0.15;
  if (just_timed_.empty()) return;
  const auto build = [&](size_t layer, const std::string& tactic, bool is_final) {
    std::shared_ptr<const Step> step;
    const auto make = [&] { step = find_tactic(tasks[layer]->tactics, tactic)->build(weights_); };
    if (tactic != kApart) is_final ? code_->keep_what_is_used_by(make) : make();
    return step;
  };
  refine_in_place({build, std::exchange(just_timed_, {}), kShareOfBudget * tuner_->budget()}, plan.graph, outputs,
                  plan.work, steps, device(), weights_, journal_);
  for (size_t layer = 0; layer < tasks.size(); ++layer) {
    const Choice& choice = plan.work[layer].choice;
    Choice* known = remembered(choice.key);
    if (known == nullptr || known->tactic == choice.tactic) continue;
    *known = choice;
    disk_.store(disk_key(choice, tasks[layer]->tactics), to_json(choice).dump());
  }
}

Steps Compiler::build_steps(const std::vector<const Task*>& tasks, std::vector<Work>& work,
                            const CompiledPlan* previous) {
  for (const Task* task : tasks) work.push_back(task->work);
  Steps steps = previous && !is_building_ ? steps_from(*previous, work) : Steps(work.size());
  const auto twins = is_building_ ? std::vector<std::optional<size_t>>(work.size()) : find_twins(work, steps);

  // The first layer of each signature comes first, since the others would only wait for its code.
  std::vector<std::pair<int, size_t>> order;
  std::map<std::string, int> seen;
  for (size_t layer = 0; layer < work.size(); ++layer) {
    if (!steps[layer] && !twins[layer]) order.emplace_back(seen[work[layer].choice.key]++, layer);
  }
  std::ranges::sort(order);

  journal_.begin("planning", static_cast<int>(order.size()));
  ThreadPool::shared().for_each(std::ssize(order), [&](int64_t job, int /*thread*/) {
    const size_t index = order[job].second;
    steps[index] = build_step(*tasks[index], work[index].choice);
    journal_.advance();
  });
  for (size_t layer = 0; layer < work.size(); ++layer) {
    if (!twins[layer]) continue;
    steps[layer] = twin_of(steps[*twins[layer]]);
    work[layer].choice = work[*twins[layer]].choice;
  }
  return steps;
}

}  // namespace cutaway
