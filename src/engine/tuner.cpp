#include "engine/tuner.h"

#include <algorithm>
#include <cmath>

#include "base/codes.h"
#include "base/thread_pool.h"
#include "engine/test_bench.h"
#include "ops/generate.h"

namespace cutaway {

struct Tuner::Candidate {
  std::unique_ptr<Step> step;
  Trial trial;
  double build_seconds = 0;
};

namespace {

constexpr std::string_view kNoTime = "not tried in the time given";
constexpr std::string_view kNoMemory = "not tried, for lack of memory";

std::string remark_on(const Error& error) {
  return error.primary().code.name == codes::out_of_memory.name ? std::string(kNoMemory) : error.what();
}

size_t weight_bytes(const Group& group) {
  size_t bytes = 0;
  for (const Value input : group.inputs) bytes += input.as<Constant>() ? input.type().bytes() : 0;
  return bytes;
}

// Proportional to the time that a contest's groups take, very roughly.
double importance(const Contest* contest) {
  double work = static_cast<double>(contest->work.size());
  for (const int64_t size : contest->choice.sizes) work *= static_cast<double>(size);
  return work;
}

size_t count_tactics(std::span<Contest* const> contests) {
  size_t count = 0;
  for (const Contest* contest : contests) count += contest->tactics.size();
  return count;
}

double worst_disagreement(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  double worst = 0;
  for (size_t i = 0; i < actual.size(); ++i) worst = std::max(worst, disagreement(actual[i], expected[i]));
  return worst;
}

}  // namespace

Tuner::Tuner(Device& device, WeightStore& weights, Journal& journal, double seconds)
    : device_(device), weights_(weights), journal_(journal), seconds_(seconds) {}

// Candidates are built for a batch of contests at a time, so that their weights, in all the layouts that they want,
// take no more memory than the finished plan will.
void Tuner::decide(std::vector<Contest*> contests, double share) {
  if (contests.empty()) return;
  end_ = std::min(seconds_, std::lerp(clock_.seconds(), seconds_, share));
  std::ranges::stable_sort(contests, std::greater(), importance);
  size_t all_bytes = 0;
  for (const Contest* contest : contests) all_bytes += contest->work.size() * weight_bytes(contest->work[0]->group);
  const size_t batch_bytes = std::max(all_bytes / 4, size_t{4} << 20);

  const std::unique_ptr<Stream> stream = device_.create_stream();
  for (std::span<Contest* const> rest = contests; !rest.empty();) {
    size_t count = 1;
    for (size_t bytes = weight_bytes(rest[0]->work[0]->group); count < rest.size(); ++count) {
      bytes += weight_bytes(rest[count]->work[0]->group);
      if (bytes > batch_bytes) break;
    }
    const std::span<Contest* const> batch = rest.first(count);
    const double part = static_cast<double>(count_tactics(batch)) / static_cast<double>(count_tactics(rest));
    const double now = clock_.seconds();
    std::vector<Field> fields = build(batch, now + (end_ - now) * std::min(1.5 * part + 0.1, 0.8));
    log_detail("built candidates for {} kinds of layer in {:.2f} s", count, clock_.seconds() - now);

    journal_.begin("timing", static_cast<int>(count));
    for (size_t i = 0; i < count; ++i) {
      if (clock_.seconds() < end_) race(*batch[i], fields[i], *stream);
      conclude(*batch[i], fields[i]);
      fields[i].clear();
      journal_.advance();
    }
    rest = rest.subspan(count);
  }
  log_detail("tuned {} kinds of layer with {} tactics in {:.2f} s", contests.size(), count_tactics(contests),
             clock_.seconds());
}

// In order of promise, so that a deadline costs the least: each first and each plainest tactic, each second one, ...
std::vector<Tuner::Field> Tuner::build(std::span<Contest* const> batch, double deadline) {
  struct Job {
    size_t rank;
    const Tactic* tactic;
    Candidate* candidate;
  };
  std::vector<Field> fields;
  std::vector<Job> jobs;
  for (const Contest* contest : batch) {
    Field& field = fields.emplace_back(contest->tactics.size());
    for (size_t i = 0; i < field.size(); ++i) {
      field[i].trial = {contest->tactics[i].name, std::nullopt, std::string(kNoTime)};
      jobs.push_back({i + 1 == field.size() ? 0 : i, &contest->tactics[i], &field[i]});
    }
  }
  std::ranges::stable_sort(jobs, {}, &Job::rank);

  journal_.begin("compiling", static_cast<int>(jobs.size()));
  ThreadPool::shared().for_each(std::ssize(jobs), [&](int64_t index, int /*thread*/) {
    const auto [rank, tactic, candidate] = jobs[index];
    if (const double start = clock_.seconds(); start < (rank == 0 ? end_ : deadline)) {
      try {
        candidate->step = tactic->build(weights_);
        if (!candidate->step) candidate->trial.remark = "refused";
      } catch (const Error& error) {
        candidate->trial.remark = remark_on(error);
        candidate->trial.is_faulty = error.blame() == Blame::ours;
      }
      candidate->build_seconds = clock_.seconds() - start;
    }
    journal_.advance();
  });
  return fields;
}

// Microseconds, measured as closely as is worth it and as the budget allows. The first launch may have set a library
// up.
double Tuner::settled_time(TestBench& bench, const Step& step, double first, double best) const {
  const auto affords = [&](double microseconds) { return microseconds / 1e6 < (end_ - clock_.seconds()) / 4; };
  if (!affords(first)) return first;
  const double alone = std::min(first, bench.time_once(step));
  // One launch of a library on a GPU can hold 100 us of the host's time, and then suggests too short a series.
  if (alone > 2 * best + (device_.is_host() ? 30 : 150) || !affords(3 * alone)) return alone;
  const double time = bench.time_in_series(step, alone, 3);
  return alone > 20 && time < alone / 2 ? bench.time_in_series(step, time, 3) : time;
}

void Tuner::race(Contest& contest, Field& field, Stream& stream) {
  const Group& group = contest.work[0]->group;
  TestBench bench(group, device_, stream, weights_);
  const auto drop = [](Candidate& candidate, const std::string& reason, bool is_faulty) {
    candidate = {.trial = {candidate.trial.tactic, std::nullopt, reason, is_faulty}};
  };

  std::vector<Candidate*> timed;
  std::vector<Tensor> expected;
  const Candidate* plainest = nullptr;
  for (Candidate& candidate : field) plainest = candidate.step ? &candidate : plainest;
  double best = std::numeric_limits<double>::infinity();
  for (Candidate& candidate : field) {
    if (!candidate.step) continue;
    if (clock_.seconds() > end_) {
      // With nothing to check the answers against, the times so far must not decide.
      for (Candidate* unchecked : timed)
        unchecked->trial = {unchecked->trial.tactic, std::nullopt, std::string(kNoTime)};
      return;
    }
    try {
      if (&candidate == plainest) bench.poison_outputs();
      const double first = bench.time_once(*candidate.step);
      if (&candidate == plainest) expected = bench.latest_results();
      const double time = settled_time(bench, *candidate.step, first, best);
      candidate.trial = {candidate.trial.tactic, time};
      best = std::min(best, time);
      timed.push_back(&candidate);
    } catch (Error& error) {
      error.primary().notes.push_back(formatted("while timing `{}` for {}", candidate.trial.tactic, contest.heading));
      log_detail("{}: {}", error.primary().notes.back(), error.what());
      try {
        stream.wait();
      } catch (const Error&) {
        throw std::move(error);  // The device is lost.
      }
      drop(candidate, remark_on(error), error.primary().code.name != codes::out_of_memory.name);
    }
  }

  // Clocks and caches drift, so the leaders meet again, in turns.
  const auto time_of = [](const Candidate* candidate) { return *candidate->trial.microseconds; };
  std::ranges::stable_sort(timed, {}, time_of);
  const int64_t close = std::ranges::count_if(timed, [&](const Candidate* one) { return time_of(one) < 1.15 * best; });
  for (int round = 0; round < 2 && close > 1 && clock_.seconds() + 16 * best / 1e6 < end_; ++round) {
    for (Candidate* leader : std::span(timed).first(std::min<int64_t>(close, 4))) {
      leader->trial.microseconds = std::min(time_of(leader), bench.time_in_series(*leader->step, time_of(leader), 4));
    }
  }
  std::ranges::stable_sort(timed, {}, time_of);

  if (expected.empty() || (group.anchor && group.anchor->is<Random>())) return;
  std::vector<const Candidate*> passed;
  for (Candidate* candidate : timed) {
    if (passed.size() > kMostRunnersUp ||
        (!passed.empty() && time_of(candidate) >= kRunnerUpMargin * time_of(passed[0])))
      break;
    const double error = candidate == plainest ? 0 : worst_disagreement(bench.results(*candidate->step), expected);
    if (error <= tactic_tolerance(group)) {
      passed.push_back(candidate);
    } else {
      drop(*candidate, formatted("its answer differs from that of `{}` by {:.2g}", plainest->trial.tactic, error),
           true);
    }
  }
}

void Tuner::conclude(Contest& contest, Field& field) const {
  std::ranges::stable_sort(field, {}, [](const Candidate& one) {
    return one.trial.microseconds.value_or(std::numeric_limits<double>::infinity());
  });
  Choice& choice = contest.choice;
  const auto winner = std::ranges::find_if(field, [](const Candidate& one) { return one.step != nullptr; });
  const bool was_timed = field[0].trial.microseconds.has_value();
  choice.tactic = winner == field.end() ? contest.tactics[0].name : winner->trial.tactic;
  choice.chosen_by = was_timed ? "timing" : "rank";

  std::string table = formatted("{} x {}", contest.work.size(), contest.heading);
  for (const Candidate& candidate : field) {
    const Trial& trial = candidate.trial;
    if (was_timed || trial.is_faulty) choice.trials.push_back(trial);
    if (trial.remark == kNoTime && !choice.cut_short_at) choice.cut_short_at = seconds_;
    if (trial.remark == kNoMemory) choice.cut_short_at = 0;  // The next build may find more free.
    table += trial.microseconds ? formatted("\n  {:10.2f} us  {}  (built in {:.2f} s)", *trial.microseconds,
                                            trial.tactic, candidate.build_seconds)
                                : formatted("\n  {:>10}     {}: {}", "-", trial.tactic, trial.remark);
  }
  log_detail("{}", table);
}

}  // namespace cutaway
