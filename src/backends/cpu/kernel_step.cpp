#include "backends/cpu/kernel_step.h"

#include "backends/cpu/interpreter/pieces.h"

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

ParallelKernel::ParallelKernel(const Kernel& kernel, CpuStep& step) : machine_(&step.machine()) {
  size_t scratch_bytes = 0;
  for (const Kernel& piece : cut_at_guards(kernel)) {
    const Program& program = pieces_.emplace_back(piece);
    scratch_bytes = std::max(scratch_bytes, program.scratch_bytes());
    most_tiles_ = std::max(most_tiles_, program.tile_count());
    work_ += program.work();
  }
  scratch_ = step.reserve_for_each_thread(scratch_bytes);
}

// A thread takes the same share of every piece, since those tend to lie side by side.
void ParallelKernel::run(const Launch& launch) const {
  machine_->for_ranges(most_tiles_, work_, [&](int64_t first, int64_t end, int thread) {
    for (const Program& piece : pieces_) {
      const int64_t tiles = piece.tile_count();
      const int64_t own_first = first * tiles / most_tiles_;
      const int64_t own_end = end * tiles / most_tiles_;
      if (own_first < own_end) piece.run_tiles(launch, scratch_.in(launch, thread), own_first, own_end);
    }
  });
}

std::unique_ptr<Step> make_kernel_step(const Kernel& kernel, SharedMachine machine) {
  return std::make_unique<KernelStep>(kernel, std::move(machine));
}

}  // namespace cutaway::cpu
