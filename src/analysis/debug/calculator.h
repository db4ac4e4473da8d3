#pragma once

#include <memory>
#include <vector>

#include "engine/debug_tensor.h"
#include "ir/op.h"

namespace cutaway::debug {

// Computes one operator at a time on the reference evaluator, which shares no code with any kernel. Large products
// and convolutions would take that minutes, so they go to the CPU back end, unless `reference_only` is set.
class Calculator {
 public:
  explicit Calculator(bool reference_only = false);
  ~Calculator();

  std::vector<Tensor> operator()(const Op& op, const std::vector<Tensor>& operands);
  TensorStatistics statistics(const Tensor& tensor);

 private:
  struct Cpu;
  Cpu& cpu();

  bool reference_only_;
  std::unique_ptr<Cpu> cpu_;
};

}  // namespace cutaway::debug
