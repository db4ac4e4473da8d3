#include "backends/cpu/products/epilogue.h"

#include "backends/cpu/simd/tiles.h"

namespace cutaway::cpu {

std::optional<SimpleEpilogue> simple_epilogue_in(const Group& group, DType dtype) {
  const auto suits = [&](const Instruction& instruction) {
    const bool touches_memory =
        instruction.kind == Instruction::Kind::load || instruction.kind == Instruction::Kind::store;
    return !touches_memory || instruction.dtype == dtype;
  };
  return std::ranges::all_of(group.kernel.body, suits) ? as_simple_epilogue(group) : std::nullopt;
}

Epilogue::Epilogue(const Group& group, CpuStep& step, int64_t block_elements, DType dtype)
    : columns_(group.kernel.extents[1]), is_bf16_(dtype == DType::bf16) {
  const std::optional<SimpleEpilogue> simple = simple_epilogue_in(group, dtype);
  if (!simple || is_bf16_) block_ = step.reserve_for_each_thread(block_elements * sizeof(float));
  if (!simple) {
    program_.emplace(group.kernel, DType::f32);
    scratch_ = step.reserve_for_each_thread(program_->scratch_bytes());
    return;
  }
  simple_ = *simple;
  finish_.clamps = simple_.clamp || simple_.activation == Fn::relu;
  if (simple_.clamp) {
    finish_.low = static_cast<float>(simple_.clamp->first);
    finish_.high = static_cast<float>(simple_.clamp->second);
  } else if (simple_.activation && !finish_.clamps) {
    finish_.activation = simd::find_map(*simple_.activation, DType::f32);
  }
}

Target Epilogue::divert(const Launch& launch, float* out) const {
  Target target{out, columns_, finish_};
  const void* bias = simple_.bias ? launch.inputs[*simple_.bias] : nullptr;
  if (is_bf16_) {
    target.finish.halves.bias = static_cast<const Bf16*>(bias);
  } else {
    target.finish.bias = static_cast<const float*>(bias);
  }
  return target;
}

Target Epilogue::open(const Launch& launch, int thread, const Block& block) const {
  if (program_) return {block_.in(launch, thread), block.columns};
  Target whole = divert(launch, static_cast<float*>(launch.outputs[0]));
  const void* residual = simple_.residual ? launch.inputs[*simple_.residual] : nullptr;
  if (!is_bf16_) {
    whole.finish.residual = static_cast<const float*>(residual);
    return whole.shifted(block.row, block.column);
  }
  whole.finish.halves = {whole.finish.halves.bias, static_cast<const Bf16*>(residual),
                         static_cast<Bf16*>(launch.outputs[0]), columns_};
  return {block_.in(launch, thread), block.columns, whole.finish.shifted(block.row, block.column, 0)};
}

void Epilogue::close(const Launch& launch, int thread, const Block& block, const Target& target) const {
  if (program_) program_->run_block(launch, scratch_.in(launch, thread), block, {target.out, target.stride});
}

}  // namespace cutaway::cpu
