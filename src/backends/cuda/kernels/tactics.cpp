#include "backends/cuda/kernels/tactics.h"

#include <algorithm>
#include <array>

#include "backends/cuda/kernels/blueprint.h"
#include "ops/composite.h"
#include "ops/linear.h"

namespace cutaway::cuda {
namespace {

class BlueprintStep final : public Step {
 public:
  BlueprintStep(const Blueprint& blueprint, Gpu& gpu, WeightStore& store) : gpu_(gpu), mapped_(blueprint.mapped) {
    KernelSource source = blueprint.source();
    function_ = gpu.load(source);
    text_ = std::move(source.text);
    for (const PackedInput& weights : blueprint.weights) {
      packed_inputs_.push_back(weights.input);
      weights_.push_back(store.packed(weights.constant, weights.layout, weights.pack));
    }
  }

  void run(const Launch& launch) const override {
    std::array<void*, kMostPackedInputs> addresses{};
    std::array<void*, kMostPackedInputs + 1> parameters{};
    size_t count = 0;
    for (; count < weights_.size(); ++count) {
      addresses.at(count) = weights_[count].get();
      parameters[count] = static_cast<void*>(&addresses[count]);
    }
    TensorMap map;
    if (mapped_) {
      map = gpu_.tensor_map(mapped_->layout,
                            static_cast<std::byte*>(launch.inputs[mapped_->input]) + mapped_->byte_offset);
      parameters[count++] = &map;
    }
    function_->launch(launch, std::span(parameters).first(count));
  }

  bool reads_input(int position) const override { return std::ranges::count(packed_inputs_, position) == 0; }
  std::string source() const override { return text_; }

 private:
  static constexpr size_t kMostPackedInputs = 2;

  const Gpu& gpu_;
  std::optional<MappedInput> mapped_;
  std::shared_ptr<const Function> function_;
  std::string text_;
  std::vector<int> packed_inputs_;
  std::vector<Memory> weights_;
};

std::vector<Tactic> as_tactics(const std::vector<Blueprint>& blueprints, Gpu& gpu) {
  std::vector<Tactic> tactics;
  for (const Blueprint& blueprint : blueprints) {
    tactics.push_back({blueprint.name, [blueprint, &gpu](WeightStore& store) {
                         return std::make_unique<BlueprintStep>(blueprint, gpu, store);
                       }});
  }
  return tactics;
}

// Below this many multiply-adds, the time to set the copy engine going outweighs what it saves.
bool is_small(const Group& group) {
  const auto count = [](const Type& type) { return static_cast<double>(type.count().value()); };
  return count(group.anchor_type) * count(group.operand_types[1]) /
             static_cast<double>(group.anchor_type.dim(-1).value()) <
         3e7;
}

}  // namespace

std::vector<Blueprint> blueprints(const Group& group, const Target& target) {
  if (!group.anchor) return {};
  if (group.anchor->is<Attention>()) return attentions(group, target);
  std::vector<Blueprint> found = warp_products(group, target);
  const std::vector<Blueprint> hopper = hopper_products(group, target);
  if (!hopper.empty()) found.insert(is_small(group) ? found.end() : found.begin(), hopper.begin(), hopper.end());
  return found.empty() ? depthwise_convolutions(group, target) : found;
}

std::vector<Blueprint> joint_blueprints(const Group& first, const Group& second, const Target& target) {
  return first.anchor ? products_then_depthwise(first, second, target) : norms_then_products(first, second, target);
}

std::vector<Tactic> handwritten_tactics(const Group& group, Gpu& gpu) {
  return as_tactics(blueprints(group, gpu.target()), gpu);
}

std::vector<Tactic> handwritten_joint_tactics(const Group& first, const Group& second, Gpu& gpu) {
  return as_tactics(joint_blueprints(first, second, gpu.target()), gpu);
}

bool handwritten_reads_in_place(const Node& anchor, int operand, const View& view, const Target& target) {
  const DType dtype = anchor.operands()[operand].dtype();
  if (anchor.op().is<Attention>()) {
    if (!has_handwritten_attention(anchor, target)) return false;
    return operand == 3 ? is_half(view.dtype) || view.dtype == DType::f32 : has_vectors(view, dtype);
  }
  const auto* conv = anchor.op().as<Conv>();
  if ((conv == nullptr && !anchor.op().is<MatMul>()) || operand != 0 || view.sizes.size() > 4) return false;
  const Value weights = anchor.operands()[1];
  if (!has_tensor_cores_for(dtype, target) || weights.as<Constant>() == nullptr) return false;
  if (conv == nullptr) return weights.rank() == 2 && has_vectors(view, dtype);
  const bool is_first_layer =
      conv->groups == 1 && view.sizes.back() < 8 && (is_half(view.dtype) || view.dtype == DType::f32);
  return is_first_layer || has_vectors(view, dtype);
}

}  // namespace cutaway::cuda
