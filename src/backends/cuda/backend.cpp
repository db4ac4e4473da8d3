#include "backends/cuda/backend.h"

#include <algorithm>

#include "backends/cuda/anchors/anchors.h"
#include "backends/cuda/backend_on.h"
#include "backends/cuda/driver/compiler.h"
#include "backends/cuda/kernel_step.h"
#include "backends/cuda/kernels/tactics.h"
#include "backends/cuda/libraries/installed.h"
#include "backends/cuda/libraries/tactics.h"
#include "base/codes.h"
#include "base/lists.h"
#include "ops/composite.h"
#include "ops/linear.h"

namespace cutaway::cuda {
namespace {

bool has_epilogue(const Op& anchor) { return anchor.is<MatMul>() || anchor.is<Conv>() || anchor.is<ConvTranspose>(); }

class CudaBackend final : public Backend {
 public:
  CudaBackend(std::shared_ptr<Gpu> gpu, Libraries libraries, const BackendOptions& options)
      : gpu_(std::move(gpu)), libraries_{*gpu_, libraries, options.precision == Precision::tf32, options.code_cache} {}

  Device& device() override { return *gpu_; }

  std::string fingerprint() const override {
    return formatted("{}, sm_{}, {} multiprocessors, NVRTC {}, {}{}{}", gpu_->description(), target().architecture,
                     target().multiprocessors, compiler_version(), identify(libraries_.available),
                     libraries_.tf32 ? ", tf32" : "",
                     skipped_tactics().empty() ? "" : ", without " + skipped_tactics());
  }

  // Attention that no tensor-core kernel takes is faster as two products and a softmax than as the plain kernel.
  bool keeps_whole(const Node& composite) const override {
    return composite.op().is<Attention>() &&
           (has_handwritten_attention(composite, target()) || has_library_attention(composite, libraries_));
  }

  bool reads_in_place(const Node& anchor, int operand, const View& view) const override {
    if (handwritten_reads_in_place(anchor, operand, view, target())) return true;
    // A copy costs less than losing the hand-written kernel.
    if (anchor.op().is<Attention>() && has_handwritten_attention(anchor, target())) return false;
    return library_reads_in_place(anchor, operand, view, libraries_);
  }

  bool reads_periodic(const Node& anchor, int operand) const override {
    return anchor.op().is<Attention>() && operand == 3 && anchor.operands()[3].rank() == 4 &&
           has_handwritten_attention(anchor, target());
  }

  int processors() const override { return target().multiprocessors; }

  std::vector<Tactic> tactics(const Group& group) override {
    if (!group.anchor) return generated(group);
    if (std::optional<Tactic> tactic = decoding_tactic(group, *gpu_)) return {std::move(*tactic)};
    std::vector<Tactic> tactics = handwritten_tactics(group, *gpu_);
    append(tactics, library_tactics(group, libraries_, /*has_rivals=*/!tactics.empty()));
    append(tactics, has_epilogue(*group.anchor) ? std::vector{plain(group)} : anchor_tactics(group, *gpu_));
    return tactics;
  }

  std::vector<Tactic> joint_tactics(const Group& first, const Group& second) override {
    return handwritten_joint_tactics(first, second, *gpu_);
  }

  std::vector<Tactic> keeping_tactics(const Group& first, const Group& second) override {
    return handwritten_keeping_tactics(first, second, *gpu_);
  }

 private:
  const Target& target() const { return gpu_->target(); }

  std::vector<Tactic> generated(const Group& group) const {
    std::vector<Tactic> tactics;
    for (GeneratedKernel& kernel : generate(group.kernel, buffer_counts(group), target())) {
      tactics.push_back({kernel.name, [&gpu = *gpu_, source = std::move(kernel.source)](WeightStore& /*weights*/) {
                           return kernel_step(gpu, source());
                         }});
    }
    return tactics;
  }

  Tactic plain(const Group& group) const {
    return {"plain", [&gpu = *gpu_, &group](WeightStore& /*weights*/) {
              return generated_step(gpu, plain_kernel(group), buffer_counts(group));
            }};
  }

  std::shared_ptr<Gpu> gpu_;
  LibrarySettings libraries_;
};

}  // namespace

std::unique_ptr<Backend> make_backend_on(std::shared_ptr<Gpu> gpu, Libraries libraries, const BackendOptions& options) {
  const bool needs_ampere = options.precision == Precision::tf32 || options.precision == Precision::bf16;
  if (needs_ampere && gpu->target().architecture < 80) {
    throw Error(codes::unsupported_precision, "{} cannot compute in {}", gpu->description(), options.precision)
        .note("that takes a GPU of the Ampere generation or later, and this one is sm_{}", gpu->target().architecture)
        .help("use `--precision fp16` or `--precision fp32`");
  }
  return std::make_unique<CudaBackend>(std::move(gpu), libraries, options);
}

std::unique_ptr<Backend> make_cuda_backend(const BackendOptions& options) {
  if (std::optional<Diagnostic> fault = why_no_gpu(options.device_index)) throw Error(Diagnostics{std::move(*fault)});
  return make_backend_on(open_gpu(options.device_index, options.code_cache), installed_libraries(), options);
}

}  // namespace cutaway::cuda
