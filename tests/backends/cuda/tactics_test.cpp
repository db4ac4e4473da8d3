// Every tactic of every case, on the GPU. CUTAWAY_TACTICS=text keeps those whose title holds that text.
#include <gmock/gmock.h>

#include <algorithm>
#include <cstdio>
#include <deque>

#include "backends/cuda/backend.h"
#include "backends/cuda/cases.h"
#include "backends/cuda/kernels/blueprint.h"
#include "backends/cuda/survivor.h"
#include "backends/cuda/trial.h"
#include "base/log.h"
#include "base/thread_pool.h"

namespace cutaway::cuda {
namespace {

struct Prepared {
  FusedCase fused;
  Group joint;                // Lists the buffers of a step that runs both of two groups.
  Group keeping;              // The same for one that also writes the tensor between them.
  std::deque<Group> varying;  // Copies of the groups, for kernels that take sizes as arguments.
  Answers answers;
  bool is_needed = false;
};

struct Candidate {
  size_t index;
  std::string title;
  Prepared* prepared;
  const Group* group;
  Tactic tactic;

  std::unique_ptr<Step> step = nullptr;
  std::string failure = {};
  std::string log = {};
  double build_seconds = 0;

  std::string family() const { return tactic.name.substr(0, tactic.name.find(' ')); }
};

thread_local std::string build_log;

void build(Candidate& candidate, WeightStore& weights) {
  const Stopwatch stopwatch;
  build_log.clear();
  try {
    candidate.step = candidate.tactic.build(weights);
  } catch (const std::exception& error) {
    candidate.failure = formatted("it does not build: {}\n", error.what());
  }
  candidate.log = build_log;
  candidate.build_seconds = stopwatch.seconds();
}

void print_summary(const std::vector<Candidate>& candidates) {
  struct Tally {
    int built = 0;
    int refused = 0;
    double seconds = 0;
  };
  std::map<std::string, Tally> tallies;
  std::string text;
  for (const Candidate& candidate : candidates) {
    Tally& tally = tallies[candidate.family()];
    tally.seconds += candidate.build_seconds;
    if (candidate.step) ++tally.built;
    if (candidate.step || !candidate.failure.empty()) continue;
    ++tally.refused;
    text += formatted("refused: {}: {}\n", candidate.title, candidate.log.substr(0, 300));
  }
  for (const auto& [family, tally] : tallies) {
    text += formatted("{}: {} built, {} refused, {:.1f} s of building\n", family, tally.built, tally.refused,
                      tally.seconds);
    EXPECT_TRUE(tally.built > 0 || tally.refused < 10) << family << " refuses everything";
  }
  std::fputs(text.c_str(), stdout);
}

TEST(CudaTactics, AllAgreeWithTheReference) {
  if (const auto reason = why_no_gpu()) GTEST_SKIP() << reason->message;
  const Stopwatch stopwatch;
  const char* wanted = std::getenv("CUTAWAY_TACTICS");
  Survivor survivor;
  const std::unique_ptr<Backend> backend = make_cuda_backend({.code_cache = survivor.code_cache()});
  WeightStore weights(backend->device());

  std::deque<Prepared> cases;
  std::vector<Candidate> candidates;
  size_t index = 0;
  for (const Case& each : all_cases()) {
    try {
      Prepared& prepared = cases.emplace_back(fuse_case(each, *backend));
      const auto enter = [&](const Group& group, const std::vector<Tactic>& tactics) {
        for (const Tactic& tactic : tactics) {
          Candidate candidate{index++, formatted("{} / {} / {}", each.name, title(group), tactic.name), &prepared,
                              &group, tactic};
          if (candidate.index < survivor.first_index() || survivor.has_given_up_on(candidate.family())) continue;
          if (wanted != nullptr && candidate.title.find(wanted) == std::string::npos) continue;
          prepared.is_needed = true;
          candidates.push_back(std::move(candidate));
        }
      };
      const std::vector<Group>& groups = prepared.fused.groups;
      for (const Group& group : groups) {
        const std::vector<Tactic> tactics = backend->tactics(group);
        EXPECT_FALSE(tactics.empty()) << each.name;
        enter(group, tactics);
        if (group.anchor && group.anchor->name() == "conv") continue;
        Group& copy = prepared.varying.emplace_back(group);
        copy.sizes_vary = true;
        Tactic first = backend->tactics(copy).at(0);
        first.name += " (sizes vary)";
        enter(copy, {first});
      }
      if (groups.size() == 2) {
        prepared.joint = with_joint_inputs(groups[0], groups[1]).second;
        enter(prepared.joint, backend->joint_tactics(groups[0], groups[1]));
        prepared.keeping = prepared.joint;
        prepared.keeping.outputs.push_back(groups[0].outputs[0]);
        enter(prepared.keeping, backend->keeping_tactics(groups[0], groups[1]));
      }
    } catch (const std::exception& error) {
      ADD_FAILURE() << each.name << ": " << error.what();
    }
  }

  set_log_sink([](const std::string& line) { build_log += line + "; "; });
  ThreadPool::shared().for_each(std::ssize(cases) + std::ssize(candidates), [&](size_t job, int /*thread*/) {
    if (job >= cases.size()) return build(candidates[job - cases.size()], weights);
    if (cases[job].is_needed) cases[job].answers = reference_answers(*cases[job].fused.graph);
  });
  set_log_sink(nullptr);
  if (survivor.first_index() == 0) print_summary(candidates);
  std::printf("%zu tactics built after %.1f s\n", candidates.size(), stopwatch.seconds());

  for (const Candidate& candidate : candidates) {
    survivor.attempt(candidate.index, candidate.family(), candidate.title, [&] {
      if (!candidate.step) return candidate.failure;
      return find_fault(*candidate.step, *candidate.group, candidate.prepared->answers, backend->device());
    });
  }
  EXPECT_EQ(survivor.faults().size(), 0) << "see the lines that begin with FAULT";
}

}  // namespace
}  // namespace cutaway::cuda
