#include "backends/cuda/kernel_step.h"

namespace cutaway::cuda {
namespace {

class KernelStep final : public Step {
 public:
  KernelStep(Gpu& gpu, const KernelSource& source) : function_(gpu.load(source)), text_(source.text) {}

  void run(const Launch& launch) const override { function_->launch(launch); }
  std::string source() const override { return text_; }

 private:
  std::shared_ptr<const Function> function_;
  std::string text_;
};

}  // namespace

std::unique_ptr<Step> kernel_step(Gpu& gpu, const KernelSource& source) {
  return std::make_unique<KernelStep>(gpu, source);
}

std::unique_ptr<Step> generated_step(Gpu& gpu, const Kernel& kernel, BufferCounts buffers) {
  return kernel_step(gpu, generate(kernel, buffers, gpu.target()).front().source());
}

}  // namespace cutaway::cuda
