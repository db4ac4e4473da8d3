#pragma once

#include <memory>
#include <vector>

#include "backends/cuda/codegen/generate.h"
#include "runtime/step.h"

namespace cutaway::cuda {

// Steps that run in turn as one layer, and pass their results through its workspace.
// They name buffers by slot: the layer's inputs, then its outputs, then whatever is added.
class Pipeline final : public Step {
 public:
  using Slots = std::vector<int>;

  explicit Pipeline(BufferCounts buffers) : buffers_(buffers) {}

  Slots inputs() const;
  Slots outputs() const;
  int add_scratch(size_t bytes);
  int add_constant(Memory memory);
  void append(std::unique_ptr<Step> step, Slots inputs, Slots outputs);

  void run(const Launch& launch) const override;
  size_t workspace_bytes() const override;
  bool reads_input(int position) const override;
  int kernel_count() const override;
  std::string source() const override;

 private:
  struct Part {
    std::unique_ptr<Step> step;
    Slots inputs;
    Slots outputs;
  };
  struct Added {
    Memory constant;
    size_t offset = 0;  // In the workspace, if it is no constant.
  };

  int add(Added added);
  void* address_of(int slot, const Launch& launch) const;

  BufferCounts buffers_;
  std::vector<Added> added_;
  std::vector<Part> parts_;
  size_t scratch_bytes_ = 0;
};

}  // namespace cutaway::cuda
