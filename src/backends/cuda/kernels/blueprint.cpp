#include "backends/cuda/kernels/blueprint.h"

#include <algorithm>

#include "backends/cuda/codegen/generate.h"
#include "backends/cuda/embedded_source.h"

namespace cutaway::cuda {

std::pair<Group, Group> with_joint_inputs(const Group& first, const Group& second) {
  std::pair<Group, Group> joint{first, second};
  const int shift = static_cast<int>(second.inputs.size());
  for (View& view : joint.first.operands) view.buffer += shift;
  for (Instruction& step : joint.first.kernel.body) {
    if (step.kind == Instruction::Kind::load) step.buffer += shift;
  }
  joint.second.inputs.insert(joint.second.inputs.end(), first.inputs.begin(), first.inputs.end());
  joint.first.inputs = joint.second.inputs;
  return joint;
}

bool epilogue_reads(const Group& group, int input) {
  return std::ranges::any_of(group.kernel.body, [&](const Instruction& step) {
    return step.kind == Instruction::Kind::load && step.buffer == input;
  });
}

bool has_tensor_cores_for(DType dtype, const Target& target) {
  return dtype == DType::f16 || (dtype == DType::bf16 && target.architecture >= 80);
}

bool has_vectors(const View& view, DType dtype) {
  if (view.dtype != dtype || view.offset % 8 != 0 || view.strides.back() != 1 || view.sizes.back() % 8 != 0)
    return false;
  for (size_t axis = 0; axis + 1 < view.sizes.size(); ++axis) {
    if (view.sizes[axis] > 1 && view.strides[axis] % 8 != 0) return false;
  }
  return true;
}

SourceText::SourceText(const Group& group) : text_(preamble(buffer_counts(group))) {
  include({"early_loads.cuh", "warp_mma.cuh"});
}

SourceText& SourceText::define(std::initializer_list<Constant> constants) {
  for (const auto& [name, value] : constants)
    text_ += formatted("[[maybe_unused]] constexpr int {} = {};\n", name, value);
  return *this;
}

SourceText& SourceText::alias(std::string_view name, DType dtype) {
  return add(formatted("using {} = {};", name, dtype == DType::f32 ? "float" : to_string(dtype)));
}

SourceText& SourceText::add(std::string_view code) {
  (text_ += code) += '\n';
  return *this;
}

SourceText& SourceText::include(std::initializer_list<std::string_view> files) {
  for (const std::string_view file : files) add(embedded_source(file));
  return *this;
}

}  // namespace cutaway::cuda
