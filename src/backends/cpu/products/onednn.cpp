// Products by oneDNN, on our threads and our workspace, with constant weights reordered once.
#include "backends/cpu/products/onednn.h"

#include <oneapi/dnnl/dnnl.hpp>
#include <oneapi/dnnl/dnnl_threadpool.hpp>

#include "backends/cpu/operand.h"
#include "backends/cpu/products/epilogue.h"
#include "backends/cpu/tactics.h"
#include "base/log.h"
#include "ops/linear.h"

namespace cutaway::cpu {
namespace {

using Descriptor = dnnl::memory::desc;

class PoolAdapter final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit PoolAdapter(ThreadPool& pool) : pool_(pool) {}

  int get_num_threads() const override { return pool_.threads(); }
  bool get_in_parallel() const override { return ThreadPool::in_job(); }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}
  void parallel_for(int count, const std::function<void(int, int)>& task) override {
    pool_.for_each(count, [&](int64_t index, int /*thread*/) { task(static_cast<int>(index), count); });
  }

 private:
  ThreadPool& pool_;
};

const dnnl::engine& engine() {
  static const dnnl::engine instance(dnnl::engine::kind::cpu, 0);
  return instance;
}

bool has_instructions(dnnl::cpu_isa set) {
  const auto needed = static_cast<unsigned>(set);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
}

Descriptor describe(const Ints& sizes, DType dtype, const Ints& strides) {
  return {sizes, dtype == DType::bf16 ? dnnl::memory::data_type::bf16 : dnnl::memory::data_type::f32, strides};
}

// oneDNN names the channels second, wherever they lie.
Descriptor channels_last(Ints sizes, DType dtype, int64_t groups = 1) {
  Ints strides = dense_strides(sizes);
  std::rotate(sizes.begin() + 1, sizes.end() - 1, sizes.end());
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  if (groups > 1) {
    sizes[0] /= groups;
    strides.insert(strides.begin(), strides[0] * sizes[0]);
    sizes.insert(sizes.begin(), groups);
  }
  return describe(sizes, dtype, strides);
}

Descriptor row_major(Ints sizes, DType dtype, size_t rank) {
  sizes.insert(sizes.begin(), rank - sizes.size(), 1);
  return describe(sizes, dtype, dense_strides(sizes));
}

dnnl::post_ops post_operations(const SimpleEpilogue& epilogue, const Descriptor& result) {
  using enum dnnl::algorithm;
  dnnl::post_ops operations;
  if (epilogue.residual) operations.append_binary(binary_add, result);
  if (epilogue.clamp) {
    operations.append_eltwise(eltwise_clip, static_cast<float>(epilogue.clamp->first),
                              static_cast<float>(epilogue.clamp->second));
  }
  if (epilogue.activation == Fn::relu) operations.append_eltwise(eltwise_relu, 0, 0);
  if (epilogue.activation == Fn::gelu) operations.append_eltwise(eltwise_gelu_erf, 0, 0);
  if (epilogue.activation == Fn::gelu_tanh) operations.append_eltwise(eltwise_gelu_tanh, 0, 0);
  if (epilogue.activation == Fn::silu) operations.append_eltwise(eltwise_swish, 1, 0);
  if (epilogue.activation == Fn::hard_swish) operations.append_eltwise(eltwise_hardswish, 1.0F / 6, 0.5F);
  if (epilogue.activation == Fn::sigmoid) operations.append_eltwise(eltwise_logistic, 0, 0);
  if (epilogue.activation == Fn::tanh) operations.append_eltwise(eltwise_tanh, 0, 0);
  return operations;
}

class OnednnStep final : public CpuStep {
 public:
  // Throws dnnl::error if oneDNN has no kernel for the group. `dtype` is f32 or bf16.
  OnednnStep(const Group& group, const SharedMachine& machine, WeightStore& weights, DType dtype)
      : CpuStep(machine),
        pool_(machine->pool()),
        input_(group.operands[0], Layout::dense, *this, dtype),
        simple_(simple_epilogue_in(group, dtype)),
        input_count_(group.inputs.size()) {
    const Tensor* constant = constant_operand(group, 1);
    const Descriptor plain_weights = describe_operands(group, dtype);
    const Descriptor any_weights(plain_weights.get_dims(), plain_weights.get_data_type(),
                                 dnnl::memory::format_tag::any);
    dnnl_threadpool_interop_set_max_concurrency(machine->threads());
    const dnnl::primitive_desc chosen = choose(*group.anchor, constant != nullptr ? any_weights : plain_weights);
    primitive_ = dnnl::primitive(chosen);
    weights_layout_ = chosen.weights_desc(0);
    scratch_layout_ = chosen.scratchpad_desc();
    scratch_ = reserve(scratch_layout_.get_size());
    implementation_ = chosen.impl_info_str();

    if (constant != nullptr) {
      pack(*constant, group.operands[1], plain_weights, dtype, weights);
      release_operand(group, 1, *this);
    } else {
      weights_.emplace(group.operands[1], Layout::dense, *this, dtype);
    }
    if (!simple_) {
      result_ = reserve(result_layout_.get_size());
      addresses_ = reserve((input_count_ + 1) * sizeof(void*));
      epilogue_.emplace(detached_epilogue(group, DType::f32), *this);
    }
  }

  void run(const Launch& launch) const override {
    std::unordered_map<int, dnnl::memory> arguments;
    const auto pass = [&](int role, const Descriptor& layout, const void* data) {
      arguments.emplace(role, dnnl::memory(layout, engine(), const_cast<void*>(data)));
    };
    pass(DNNL_ARG_SRC, input_layout_, input_.fetch(launch));
    pass(DNNL_ARG_WEIGHTS, weights_layout_, weights_ ? weights_->fetch<std::byte>(launch) : packed_.get());
    pass(DNNL_ARG_DST, result_layout_, simple_ ? launch.outputs[0] : result_.in(launch));
    pass(DNNL_ARG_SCRATCHPAD, scratch_layout_, scratch_.in(launch));
    if (simple_ && simple_->bias) pass(DNNL_ARG_BIAS, bias_layout_, launch.inputs[*simple_->bias]);
    if (simple_ && simple_->residual) {
      pass(DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1, result_layout_, launch.inputs[*simple_->residual]);
    }
    primitive_.execute(dnnl::threadpool_interop::make_stream(engine(), &pool_), arguments);
    if (!epilogue_) return;

    void** inputs = addresses_.in<void*>(launch);
    *std::ranges::copy(launch.inputs, inputs).out = result_.in(launch);
    epilogue_->run({{inputs, input_count_ + 1}, launch.outputs, launch.workspace, launch.stream, launch.fault_code});
  }

  int kernel_count() const override { return epilogue_ ? 2 : 1; }
  std::string source() const override { return implementation_; }

 private:
  // Returns the weights' own layout.
  Descriptor describe_operands(const Group& group, DType dtype) {
    const Ints result = to_ints(group.anchor_type.shape);
    const DType result_dtype = simple_ ? dtype : DType::f32;
    const bool is_matmul = group.anchor->is<MatMul>();
    if (simple_ && simple_->bias) bias_layout_ = row_major({result.back()}, dtype, is_matmul ? result.size() : 1);
    if (is_matmul) {
      input_layout_ = row_major(input_.sizes(), dtype, result.size());
      result_layout_ = row_major(result, result_dtype, result.size());
      return row_major(group.operands[1].sizes, dtype, result.size());
    }
    input_layout_ = channels_last(input_.sizes(), dtype);
    result_layout_ = channels_last(result, result_dtype);
    return channels_last(group.operands[1].sizes, dtype, input_.sizes().back() / group.operands[1].sizes.back());
  }

  dnnl::primitive_desc choose(const Op& op, const Descriptor& weights) const {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    if (simple_) attributes.set_post_ops(post_operations(*simple_, result_layout_));
    if (op.is<MatMul>()) {
      return dnnl::matmul::primitive_desc(engine(), input_layout_, weights, bias_layout_, result_layout_, attributes);
    }
    const Window& window = op.is<Conv>() ? op.as<Conv>()->window : op.as<ConvTranspose>()->window;
    Ints gaps = window.dilations;
    for (int64_t& gap : gaps) --gap;
    if (op.is<Conv>()) {
      return dnnl::convolution_forward::primitive_desc(
          engine(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct, input_layout_, weights,
          bias_layout_, result_layout_, window.strides, gaps, to_ints(window.pad_before), to_ints(window.pad_after),
          attributes);
    }
    return dnnl::deconvolution_forward::primitive_desc(
        engine(), dnnl::prop_kind::forward_inference, dnnl::algorithm::deconvolution_direct, input_layout_, weights,
        bias_layout_, result_layout_, window.strides, gaps, to_ints(window.pad_before), to_ints(window.pad_after),
        attributes);
  }

  void pack(const Tensor& constant, const View& view, const Descriptor& plain, DType dtype, WeightStore& store) {
    const std::string layout = formatted("onednn {} {} {} {} {} from {}", dtype, weights_layout_.get_padded_dims(),
                                         weights_layout_.get_strides(), weights_layout_.get_inner_blks(),
                                         weights_layout_.get_inner_idxs(), layout_key(view));
    packed_ = store.packed(constant, layout, [&] {
      Tensor source = constant.strided(view.offset, view.sizes, view.strides).converted(dtype);
      Tensor result(DType::u8, {static_cast<int64_t>(weights_layout_.get_size())});
      dnnl::memory from(plain, engine(), source.data());
      dnnl::memory to(weights_layout_, engine(), result.data());
      dnnl::reorder(from, to).execute(dnnl::threadpool_interop::make_stream(engine(), &pool_), from, to);
      return result;
    });
  }

  mutable PoolAdapter pool_;
  Operand input_;
  std::optional<SimpleEpilogue> simple_;
  size_t input_count_;
  Descriptor input_layout_;
  Descriptor weights_layout_;
  Descriptor bias_layout_;
  Descriptor result_layout_;
  Descriptor scratch_layout_;
  dnnl::primitive primitive_;
  std::string implementation_;
  Region scratch_;

  Memory packed_;  // Either this, or the next.
  std::optional<Operand> weights_;

  std::optional<ParallelKernel> epilogue_;  // Where it is not simple.
  Region result_;
  Region addresses_;
};

}  // namespace

std::string onednn_version() {
  const dnnl::version_t& version = *dnnl::version();
  return formatted("{}.{}.{}", version.major, version.minor, version.patch);
}

bool onednn_has_amx() { return has_instructions(dnnl::cpu_isa::avx512_core_amx); }

void limit_onednn([[maybe_unused]] std::string_view instruction_set) {
#if defined(__x86_64__)  // Elsewhere oneDNN refuses the call.
  if (instruction_set == "avx512") dnnl::set_max_cpu_isa(dnnl::cpu_isa::avx512_core_bf16);
  if (instruction_set == "avx2") dnnl::set_max_cpu_isa(dnnl::cpu_isa::avx2);
  if (instruction_set == "baseline") dnnl::set_max_cpu_isa(dnnl::cpu_isa::sse41);
#endif
}

Tactics onednn_tactics(const Group& group, const SharedMachine& machine, DType dtype) {
  if (!fits_f32(group.anchor_type.dtype)) return {};
  const auto build = [&group, machine, dtype](WeightStore& weights) -> std::unique_ptr<Step> {
    try {
      auto step = std::make_unique<OnednnStep>(group, machine, weights, dtype);
      // Its reference kernels are hundreds of times slower than ours. They stand in for bf16 in tests.
      const bool is_emulated = dtype == DType::bf16 && !has_instructions(dnnl::cpu_isa::avx512_core_bf16);
      return step->source().find("ref") == std::string::npos || is_emulated ? std::move(step) : nullptr;
    } catch (const dnnl::error& error) {
      log_detail("oneDNN refuses {}: {}", title(group), error.what());
      return nullptr;
    }
  };
  return {{dtype == DType::bf16 ? "onednn bf16" : "onednn", build}};
}

}  // namespace cutaway::cpu
