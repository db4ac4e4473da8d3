#include "backends/cpu/kernel_step.h"

namespace cutaway::cpu {
namespace {

class KernelStep final : public CpuStep {
 public:
  KernelStep(const Kernel& kernel, SharedMachine machine)
      : CpuStep(std::move(machine)), kernel_(kernel, *this), source_(to_string(kernel)) {}

  void run(const Launch& launch) const override { kernel_.run(launch); }
  std::string source() const override { return source_; }

 private:
  ParallelKernel kernel_;
  std::string source_;
};

}  // namespace

ParallelKernel::ParallelKernel(const Kernel& kernel, CpuStep& step)
    : machine_(&step.machine()), program_(kernel), scratch_(step.reserve_for_each_thread(program_.scratch_bytes())) {}

void ParallelKernel::run(const Launch& launch) const {
  machine_->for_ranges(program_.tile_count(), program_.work(), [&](int64_t first, int64_t end, int thread) {
    program_.run_tiles(launch, scratch_.in(launch, thread), first, end);
  });
}

std::unique_ptr<Step> make_kernel_step(const Kernel& kernel, SharedMachine machine) {
  return std::make_unique<KernelStep>(kernel, std::move(machine));
}

}  // namespace cutaway::cpu
