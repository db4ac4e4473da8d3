#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/plan.h"

namespace cutaway {

// A plan with all its addresses, on one stream.
class BoundPlan {
 public:
  // `ends` holds the addresses of the plan's inputs, and then of its outputs.
  BoundPlan(std::shared_ptr<const Plan> plan, std::vector<void*> ends, size_t inputs, Memory arena, Stream& stream);

  const std::shared_ptr<const Plan>& plan() const { return plan_; }
  const std::vector<void*>& ends() const { return ends_; }
  Stream& stream() const { return stream_; }
  int layer_count() const { return static_cast<int>(plan_->layers.size()); }
  void* address(int buffer) const { return buffers_[buffer]; }

  // The first run issues each layer. The second records them, since the addresses recur, and later ones replay that.
  void run();

  void run_layers(int first, int end) const;                           // Never from a recording.
  std::unique_ptr<Recording> record_layers(int first, int end) const;  // With their branches side by side.

 private:
  // Layers that one recording covers, or one layer that cannot be recorded.
  struct Stretch {
    int first;
    int end;
    std::unique_ptr<Recording> recording;
  };

  void record();

  std::shared_ptr<const Plan> plan_;
  std::vector<void*> ends_;
  Memory arena_;
  Stream& stream_;
  std::vector<void*> buffers_;
  std::vector<void*> arguments_;  // Each layer's inputs, then its outputs.
  std::vector<size_t> first_argument_;
  std::vector<Stretch> stretches_;
  bool has_run_ = false;
};

}  // namespace cutaway
