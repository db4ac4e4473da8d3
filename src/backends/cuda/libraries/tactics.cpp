#include "backends/cuda/libraries/tactics.h"

#include "backends/cuda/kernel_step.h"
#include "backends/cuda/libraries/pipeline.h"
#include "backends/cuda/libraries/route.h"
#include "ops/builder.h"

namespace cutaway::cuda {
namespace {

// Puts a library's call together with the copies before it and the epilogue after it.
class Assembler {
 public:
  Assembler(const Group& group, const LibrarySettings& settings, WeightStore& weights)
      : group_(group), settings_(settings), weights_(weights) {}

  // With no `fused` epilogue, the group's own runs as a kernel.
  std::unique_ptr<Step> assemble(const Route& route, const std::optional<SimpleEpilogue>& fused, int choice) {
    const DType result = fused ? group_.outputs[0].dtype() : group_.anchor_type.dtype;
    Call call{*group_.anchor, {}, to_ints(group_.anchor_type.shape), result, fused.value_or(SimpleEpilogue{}), choice};
    for (size_t i = 0; i < route.operands.size(); ++i) {
      const auto& [view, copied] = route.operands[i];
      call.operands.push_back(copied ? dense(view.buffer, group_.operand_types[i].dtype, view.sizes) : view);
    }
    // The library is asked first, so that nothing is compiled for a call that it refuses.
    std::unique_ptr<Step> step = route.build(call, settings_);
    if (!step) return nullptr;

    Pipeline::Slots inputs;
    for (size_t i = 0; i < route.operands.size(); ++i) {
      const auto& [view, copied] = route.operands[i];
      inputs.push_back(copied ? copy(view, call.operands[i].dtype) : view.buffer);
    }
    if (call.epilogue.bias) inputs.push_back(converted(*call.epilogue.bias, {call.result_shape.back()}, result));
    if (call.epilogue.residual) inputs.push_back(converted(*call.epilogue.residual, call.result_shape, result));

    const int slot = fused ? pipeline_->outputs()[0] : pipeline_->add_scratch(group_.anchor_type.bytes());
    pipeline_->append(std::move(step), std::move(inputs), {slot});
    if (!fused) append_epilogue(slot, result);
    return std::move(pipeline_);
  }

 private:
  static View dense(int buffer, DType dtype, const Ints& sizes) {
    return {buffer, dtype, 0, sizes, dense_strides(sizes)};
  }

  int converted(int input, const Ints& sizes, DType to) {
    const DType stored = group_.inputs[input].dtype();
    return stored == to ? input : copy(dense(input, stored, sizes), to);
  }

  int copy(View view, DType to) {
    if (const Tensor* constant = constant_of(group_.inputs[view.buffer]); constant && view.period == 0) {
      const std::string layout = formatted("{}{} from {} by {}", to, view.sizes, view.offset, view.strides);
      return pipeline_->add_constant(weights_.packed(
          *constant, layout, [&] { return constant->strided(view.offset, view.sizes, view.strides).converted(to); }));
    }
    const int input = std::exchange(view.buffer, 0);
    const int slot = pipeline_->add_scratch(product(view.sizes) * byte_size(to));
    pipeline_->append(generated_step(settings_.gpu, copy_kernel(view, to), {1, 1, {}, group_.sizes_vary}), {input},
                      {slot});
    return slot;
  }

  void append_epilogue(int anchor_slot, DType stored_as) {
    Pipeline::Slots inputs = pipeline_->inputs();
    inputs.push_back(anchor_slot);
    BufferCounts buffers = buffer_counts(group_);
    ++buffers.inputs;
    pipeline_->append(generated_step(settings_.gpu, detached_epilogue(group_, stored_as), buffers), std::move(inputs),
                      pipeline_->outputs());
  }

  const Group& group_;
  const LibrarySettings& settings_;
  WeightStore& weights_;
  std::unique_ptr<Pipeline> pipeline_ = std::make_unique<Pipeline>(buffer_counts(group_));
};

std::vector<Route> routes_for(const Group& group, const LibrarySettings& settings) {
  const DType dtype = group.anchor_type.dtype;
  if (dtype != DType::f32 && !is_half(dtype)) return {};
  for (const Type& operand : group.operand_types) {
    if (operand.bytes() == 0) return {};
  }
  std::vector<Route> routes;
  const auto offer = [&](bool available, std::optional<Route> route) {
    if (available && route) routes.push_back(std::move(*route));
  };
  offer(settings.available.cublas, cublas_product(group));
  offer(settings.available.cudnn, cudnn_convolution(group));
  offer(settings.available.cudnn, cudnn_attention(group, settings.gpu.target()));
  return routes;
}

std::optional<SimpleEpilogue> fusable_epilogue(const Group& group, const Route& route) {
  if (group.anchor->is<Attention>()) return SimpleEpilogue{};
  const std::optional<SimpleEpilogue> epilogue = as_simple_epilogue(group);
  if (epilogue && route.fuses(*epilogue, group.anchor_type.dtype, group.outputs[0].dtype())) return epilogue;
  return std::nullopt;
}

}  // namespace

View broadcast_to(View view, const Ints& sizes) {
  view.strides.insert(view.strides.begin(), sizes.size() - view.sizes.size(), 0);
  view.sizes.insert(view.sizes.begin(), sizes.size() - view.sizes.size(), 1);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (view.sizes[axis] == 1) view.strides[axis] = 0;
  }
  view.sizes = sizes;
  return view;
}

std::vector<Tactic> library_tactics(const Group& group, const LibrarySettings& settings, bool has_rivals) {
  std::vector<Tactic> whole;
  std::vector<Tactic> detached;
  for (const Route& route : routes_for(group, settings)) {
    const auto offer = [&](const std::optional<SimpleEpilogue>& fused, int choices) {
      for (int choice = 0; choice < choices; ++choice) {
        (fused ? whole : detached)
            .push_back({formatted("{} {}{}", route.library, choice + 1, fused ? "" : " + epilogue"),
                        [&group, &settings, route, fused, choice](WeightStore& weights) {
                          return Assembler(group, settings, weights).assemble(route, fused, choice);
                        }});
      }
    };
    const std::optional<SimpleEpilogue> fused = fusable_epilogue(group, route);
    offer(fused, has_rivals ? route.choices / 2 : route.choices);
    // A library may refuse an epilogue after all, and the plain kernel is a long way down.
    const bool may_refuse = fused && (fused->bias || fused->residual || fused->activation || fused->clamp);
    if (may_refuse && !has_rivals) offer(std::nullopt, 1);
    if (has_rivals) break;  // cuDNN seldom beats both cuBLASLt and our kernels on a pointwise convolution.
  }
  whole.insert(whole.end(), detached.begin(), detached.end());
  return whole;
}

bool has_library_attention(const Node& attention, const LibrarySettings& settings) {
  Types types;
  for (const Value operand : attention.operands()) types.push_back(operand.type());
  return settings.available.cudnn && cudnn_takes_attention(attention.op(), types, settings.gpu.target());
}

bool library_reads_in_place(const Node& anchor, int operand, const View& view, const LibrarySettings& settings) {
  if (view.dtype != anchor.operands()[operand].dtype()) return false;
  if (anchor.op().is<Attention>()) return operand == 3 || cudnn_takes_heads(view);
  return anchor.op().is<MatMul>() && settings.available.cublas && cublas_takes_matrix(view);
}

}  // namespace cutaway::cuda
