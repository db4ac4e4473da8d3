#include "backends/cpu/backend.h"

#include "backends/cpu/kernel_step.h"
#include "backends/cpu/operand.h"
#include "backends/cpu/products/blocking.h"
#include "backends/cpu/products/onednn.h"
#include "backends/cpu/simd/bytes.h"
#include "backends/cpu/tactics.h"
#include "backends/reference/backend.h"
#include "base/lists.h"
#include "ops/builder.h"
#include "runtime/host_device.h"

namespace cutaway::cpu {
namespace {

bool is_product(const Op& op) { return op.is<MatMul>() || op.is<Conv>() || op.is<ConvTranspose>(); }

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const BackendOptions& options)
      : processor_(describe_processor()),
        machine_(std::make_shared<Machine>(options.threads)),
        device_(make_host_device("cpu", processor_.name)) {}

  bool keeps_whole(const Node& composite) const override {
    if (!composite.op().is<Attention>()) return has_norm_kernel(composite);
    return fits_f32(composite.types()[0].dtype) &&
           std::ranges::none_of(composite.operands(), [](Value operand) { return operand.type().count() == 0; });
  }

  // What a kernel cannot read in place, its step copies, which costs what a group of its own would.
  bool reads_in_place(const Node& anchor, int operand, const View& view) const override {
    if (view.dtype != anchor.operands()[operand].dtype()) return false;
    const bool has_unit_step = view.sizes.empty() || view.strides.back() == 1;
    if (anchor.op().is<Attention>()) return operand != 0 || has_unit_step;
    if (anchor.op().is<MatMul>()) return operand == 1 || has_unit_step;
    return anchor.op().is<Conv>() && operand == 0 && has_unit_step;
  }

  Device& device() override { return *device_; }

  std::string fingerprint() const override {
    return formatted("{}, {}, {} threads, oneDNN {}", processor_.name, processor_.instruction_set, machine_->threads(),
                     processor_.onednn_version);
  }

  Tactics tactics(const Group& group) override {
    if (!group.anchor) return {interpreted("tiles", [&group] { return group.kernel; })};
    if (is_product(*group.anchor)) return product_tactics(group);
    Tactics tactics = attention_tactics(group, machine_);
    append(tactics, norm_tactics(group, machine_));
    if (!tactics.empty()) return tactics;
    return {
        {"evaluator", [this, &group](WeightStore& /*weights*/) { return reference::make_host_step(group, *device_); }}};
  }

  Tactics joint_tactics(const Group& first, const Group& second) override {
    return joined_tactics(first, second, machine_);
  }

 private:
  Tactic interpreted(std::string name, const std::function<Kernel()>& kernel) const {
    return {std::move(name),
            [kernel, machine = machine_](WeightStore& /*weights*/) { return make_kernel_step(kernel(), machine); }};
  }

  Tactics product_tactics(const Group& group) const {
    if (group.operand_types[0].dtype != group.operand_types[1].dtype) {
      return integer_tactics(group, machine_, simd::has_vnni());
    }
    const Tactic plain = interpreted("plain loops", [&group] { return plain_kernel(group); });
    if (std::ranges::any_of(group.operands, [](const View& view) { return product(view.sizes) == 0; })) return {plain};

    // oneDNN allocates as it runs, so it competes only where it has been faster: with AMX, on groups that would leave
    // our vectors mostly empty, and on transposed convolutions. Where there is no contest, a build also saves its time.
    const DType dtype = kernel_dtype(group.anchor_type.dtype);
    const bool has_tiles = dtype == DType::bf16 && onednn_has_amx();
    Tactics tactics = has_tiles ? onednn_tactics(group, machine_, dtype) : Tactics();
    Tactics depthwise = depthwise_tactics(group, machine_);
    if (!depthwise.empty()) {
      append(tactics, std::move(depthwise));
      return tactics;
    }
    append(tactics, winograd_tactics(group, machine_));
    const Tactics narrow_groups = narrow_group_tactics(group, machine_);
    append(tactics, narrow_groups);
    const Products products(group);
    const bool fills_badly = products.is_conv && products.count > 1 && narrow_groups.empty() &&
                             products.columns < int64_t{2} * simd::vector_unit().lanes;
    if (!has_tiles && (fills_badly || group.anchor->is<ConvTranspose>())) {
      append(tactics, onednn_tactics(group, machine_, dtype));
    }
    append(tactics, gemm_tactics(group, machine_));
    if (tactics.empty()) tactics.push_back(plain);
    return tactics;
  }

  Processor processor_;
  SharedMachine machine_;
  std::unique_ptr<Device> device_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options) {
  return std::make_unique<CpuBackend>(options);
}

}  // namespace cutaway::cpu
