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

Epilogue::Epilogue(const Group& group, CpuStep& step, int64_t block_elements) : columns_(group.kernel.extents[1]) {
  const std::optional<SimpleEpilogue> simple = simple_epilogue_in(group, DType::f32);
  if (!simple) {
    program_.emplace(group.kernel, DType::f32);
    block_ = step.reserve_for_each_thread(block_elements * sizeof(float));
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
  if (simple_.bias) target.finish.bias = static_cast<const float*>(launch.inputs[*simple_.bias]);
  return target;
}

Target Epilogue::open(const Launch& launch, int thread, const Block& block) const {
  if (program_) return {block_.in(launch, thread), block.columns};
  Target whole = divert(launch, static_cast<float*>(launch.outputs[0]));
  if (simple_.residual) whole.finish.residual = static_cast<const float*>(launch.inputs[*simple_.residual]);
  return whole.shifted(block.row, block.column);
}

void Epilogue::close(const Launch& launch, int thread, const Block& block, const Target& target) const {
  if (program_) program_->run_block(launch, scratch_.in(launch, thread), block, {target.out, target.stride});
}

}  // namespace cutaway::cpu
