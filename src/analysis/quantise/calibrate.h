#pragma once

#include <vector>

#include "base/tensor.h"
#include "onnx/edit/quantise.h"

// From a tensor's values to the span that its 256 steps should cover.
namespace cutaway {

// Widens `span` to hold the finite values of an f32 tensor.
void widen(edit::ValueSpan& span, const Tensor& values);

// The values within a span that holds zero. Exact zeros are left out: every scale represents them.
class Histogram {
 public:
  explicit Histogram(edit::ValueSpan span);

  void add(const Tensor& values);

  edit::ValueSpan by_percentile(double percent) const;  // It leaves out the rest, at each end.
  edit::ValueSpan by_entropy() const;  // The span whose steps lose the least, by Kullback and Leibler's divergence.

 private:
  int64_t bin_of(double value) const;
  float edge(int64_t bin) const;
  double divergence(int64_t first, int64_t end) const;

  edit::ValueSpan span_;
  std::vector<double> counts_;
};

}  // namespace cutaway
