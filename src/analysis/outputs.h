#pragma once

#include <vector>

#include "base/tensor.h"

// What to tell of a model's answers.
namespace cutaway {

struct ValueRange {
  double min = 0;  // These three are of the finite elements, and NaN if there are none.
  double max = 0;
  double mean = 0;
  int64_t not_finite = 0;
};

ValueRange range_of(const Tensor& tensor);

struct RankedClass {
  int64_t index = 0;
  double score = 0;
  double probability = 0;  // The score itself if the scores are probabilities, and else their softmax.
};

// Scores lie along the last axis, not counting axes of size 1 that follow it, as in [batch,1000,1,1].
int64_t class_count(const Tensor& scores);

// For each row of scores, the `count` best classes, the best first.
std::vector<std::vector<RankedClass>> top_classes(const Tensor& scores, int64_t count);

}  // namespace cutaway
