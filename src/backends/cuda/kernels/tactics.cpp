#include "backends/cuda/kernels/tactics.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "backends/cuda/kernels/product.h"
#include "backends/cuda/size_arguments.h"
#include "base/environment.h"
#include "base/lists.h"
#include "ops/composite.h"
#include "ops/linear.h"

namespace cutaway::cuda {
namespace {

class BlueprintStep final : public Step {
 public:
  BlueprintStep(const Blueprint& blueprint, Gpu& gpu, WeightStore& store) : gpu_(gpu), mapped_(blueprint.mapped) {
    KernelSource source = with_sizes_as_arguments(blueprint.source());
    function_ = gpu.load(source);
    text_ = std::move(source.text);
    for (const PackedInput& weights : blueprint.weights) {
      packed_inputs_.push_back(weights.input);
      weights_.push_back(store.packed(weights.constant, weights.layout, weights.pack));
    }
  }

  void run(const Launch& launch) const override {
    std::array<void*, kMostParameters> addresses{};
    std::array<TensorMap, kMostParameters> maps;
    std::array<void*, kMostParameters> parameters{};
    size_t count = 0;
    for (const Memory& weights : weights_) {
      addresses.at(count) = weights.get();
      parameters[count] = static_cast<void*>(&addresses[count]);
      ++count;
    }
    for (const MappedInput& mapped : mapped_) {
      maps.at(count) =
          gpu_.tensor_map(mapped.layout, static_cast<std::byte*>(launch.inputs[mapped.input]) + mapped.byte_offset);
      parameters[count] = &maps[count];
      ++count;
    }
    function_->launch(launch, std::span(parameters).first(count));
  }

  bool reads_input(int position) const override { return std::ranges::count(packed_inputs_, position) == 0; }
  std::string source() const override { return text_; }

 private:
  static constexpr size_t kMostParameters = 4;

  const Gpu& gpu_;
  std::vector<MappedInput> mapped_;
  std::shared_ptr<const Function> function_;
  std::string text_;
  std::vector<int> packed_inputs_;
  std::vector<Memory> weights_;
};

bool is_skipped(const std::string& name) {
  std::istringstream patterns(skipped_tactics());
  for (std::string pattern; std::getline(patterns, pattern, ',');) {
    if (fnmatch(pattern.c_str(), name.c_str(), 0) == 0) return true;
  }
  return false;
}

std::vector<Tactic> as_tactics(const std::vector<Blueprint>& blueprints, Gpu& gpu) {
  std::vector<Tactic> tactics;
  for (const Blueprint& blueprint : blueprints) {
    if (is_skipped(blueprint.name)) continue;
    tactics.push_back({blueprint.name, [blueprint, &gpu](WeightStore& store) {
                         return std::make_unique<BlueprintStep>(blueprint, gpu, store);
                       }});
  }
  return tactics;
}

// The multiply-adds of a product, and how many of them go into one result.
std::pair<int64_t, int64_t> work_and_depth(const Group& group) {
  const int64_t depth = group.operand_types[1].count().value() / group.anchor_type.dim(-1).value();
  return {group.anchor_type.count().value() * depth, depth};
}

std::vector<Blueprint> maps_then_products(const Group& first, const Group& second, const Target& target) {
  const std::optional<MappedProduct> layers = as_mapped_product(first, second, target);
  if (!layers) return {};
  std::vector<Blueprint> found = mapped_hopper_products(*layers, target);
  const bool is_large = layers->product.rows() * layers->product.columns() * layers->product.channels() > 400'000'000;
  if (found.empty() || !is_large) append(found, mapped_warp_products(*layers, target));
  return found;
}

}  // namespace

std::string skipped_tactics() { return environment("CUTAWAY_SKIP_TACTICS"); }

std::vector<Blueprint> blueprints(const Group& group, const Target& target) {
  if (!group.anchor) return {};
  if (group.anchor->is<Attention>()) {
    std::vector<Blueprint> found = hopper_attentions(group, target);
    append(found, warp_attentions(group, target));
    return found;
  }
  std::vector<Blueprint> staged = hopper_products(group, target);
  if (staged.empty()) staged = first_layers(group, target);
  if (staged.empty()) staged = depthwise_mma(group, target);
  std::vector<Blueprint> direct = warp_products(group, target);
  if (direct.empty()) direct = depthwise_convolutions(group, target);
  if (staged.empty()) return direct;

  // Staging through shared memory takes longer to get going, and then goes much faster.
  const auto [work, depth] = work_and_depth(group);
  if (work < 20'000'000) {
    staged.resize(std::min<size_t>(staged.size(), 2));
    std::swap(staged, direct);
  } else if (work > 250'000'000) {
    direct.resize(std::min<size_t>(direct.size(), depth <= 64 ? 3 : 0));
  }
  append(staged, std::move(direct));
  return staged;
}

std::vector<Blueprint> joint_blueprints(const Group& first, const Group& second, const Target& target) {
  std::vector<Blueprint> found;
  for (const auto list :
       {products_then_depthwise, two_products, hopper_sums, first_layers_then_pool, maps_then_products}) {
    append(found, list(first, second, target));
  }
  return found;
}

std::vector<Tactic> handwritten_tactics(const Group& group, Gpu& gpu) {
  return as_tactics(blueprints(group, gpu.target()), gpu);
}

std::vector<Tactic> handwritten_joint_tactics(const Group& first, const Group& second, Gpu& gpu) {
  return as_tactics(joint_blueprints(first, second, gpu.target()), gpu);
}

std::vector<Tactic> handwritten_keeping_tactics(const Group& first, const Group& second, Gpu& gpu) {
  return as_tactics(two_kept_products(first, second, gpu.target()), gpu);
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
