#pragma once

#include <vector>

#include "backends/backend.h"

namespace cutaway {

// Runs steps for one group, on its real weights and on random activations.
class TestBench {
 public:
  TestBench(const Group& group, Device& device, Stream& stream, WeightStore& weights);

  // Microseconds for one launch on its own, which on a GPU includes the cost of launching.
  double time_once(const Step& step);

  // Microseconds for each of many launches back to back, with no cost of the host's: the least of `samples` samples.
  double time_in_series(const Step& step, double estimate, int samples);

  void poison_outputs();  // Elements that the next launch does not write come out huge.
  std::vector<Tensor> latest_results();
  std::vector<Tensor> results(const Step& step);  // Those two, around one launch.

 private:
  Launch prepare(const Step& step);

  const Group& group_;
  Device& device_;
  Stream& stream_;
  WeightStore& weights_;
  std::vector<Memory> memory_;  // Of the inputs, then of the outputs.
  std::vector<void*> addresses_;
  Memory workspace_;
  size_t workspace_bytes_ = 0;
};

// Floats from -1 to 1, or from 0.25 to 1.25. Integers are 0 or 1.
void fill_randomly(Stream& stream, std::byte* address, const Type& type, bool positive, uint64_t seed);

// The relative L2 error. A few elements may differ in being finite, if some expected ones are not finite either.
double disagreement(const Tensor& actual, const Tensor& expected);

// The most disagreement that rounding explains, between two tactics for this group.
double tactic_tolerance(const Group& group);

}  // namespace cutaway
