#pragma once

#include <mutex>

#include "backends/cuda/driver/compiler.h"
#include "backends/cuda/driver/gpu.h"
#include "runtime/host_device.h"

namespace cutaway::cuda {

// Stands in for a GPU that is not there. Steps can be built on it, which compiles their kernels, but not run.
class CompilingGpu final : public Gpu {
 public:
  explicit CompilingGpu(const Target& target) : target_(target) {}

  const std::vector<CompiledCode>& compiled() const { return compiled_; }
  const KernelSource& latest() const { return latest_; }

  std::shared_ptr<const Function> load(const KernelSource& source) override {
    CompiledCode code = compile(source.text, target_.architecture);
    const std::lock_guard lock(mutex_);
    compiled_.push_back(std::move(code));
    latest_ = source;
    return nullptr;
  }

  int index() const override { return 0; }
  const Target& target() const override { return target_; }
  TensorMap tensor_map(const TensorMapLayout& /*layout*/, void* /*address*/) const override { return {}; }
  std::string name() const override { return "cuda:0"; }
  std::string description() const override { return formatted("an sm_{}", target_.architecture); }
  bool is_host() const override { return false; }
  Memory allocate(size_t bytes) override { return host_->allocate(bytes); }
  size_t peak_bytes() const override { return host_->peak_bytes(); }
  std::unique_ptr<Stream> create_stream() override { return host_->create_stream(); }

 private:
  Target target_;
  std::unique_ptr<Device> host_ = make_host_device("", "");
  std::mutex mutex_;
  std::vector<CompiledCode> compiled_;
  KernelSource latest_;
};

}  // namespace cutaway::cuda
