#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backends/backend.h"
#include "base/log.h"
#include "engine/compiled_plan.h"
#include "engine/journal.h"

namespace cutaway {

class TestBench;

// The tactics that compete for the groups of one signature.
struct Contest {
  std::string heading;  // For the log.
  std::vector<const Work*> work;
  std::vector<Tactic> tactics;  // For the first of those.
  Choice choice;
};

// Decides contests by timing, within one budget for all its calls.
class Tuner {
 public:
  Tuner(Device& device, WeightStore& weights, Journal& journal, double seconds);

  double budget() const { return seconds_; }

  // Fills in each choice. A contest that there is no time for goes to its first tactic. It takes at most that
  // `share` of the time that is left.
  void decide(std::vector<Contest*> contests, double share);

 private:
  struct Candidate;
  using Field = std::vector<Candidate>;  // One for each of a contest's tactics.

  std::vector<Field> build(std::span<Contest* const> batch, double deadline);
  double settled_time(TestBench& bench, const Step& step, double first, double best) const;
  void race(Contest& contest, Field& field, Stream& stream);
  void conclude(Contest& contest, Field& field) const;

  Device& device_;
  WeightStore& weights_;
  Journal& journal_;
  double seconds_;
  double end_ = 0;  // Of the present call's time.
  Stopwatch clock_;
};

}  // namespace cutaway
