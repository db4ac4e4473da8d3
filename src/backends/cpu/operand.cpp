#include "backends/cpu/operand.h"

#include "backends/cpu/simd/gemm.h"
#include "ops/builder.h"

namespace cutaway::cpu {
namespace {

bool suits(const View& view, Layout layout) {
  if (layout == Layout::dense) return view.is_dense();
  return layout == Layout::any || view.sizes.empty() || view.sizes.back() == 1 || view.strides.back() == 1;
}

void run_copy(const ParallelKernel& copy, void* from, void* to, const Launch& launch) {
  copy.run({{&from, 1}, {&to, 1}, launch.workspace, launch.stream, launch.fault_code});
}

}  // namespace

DType kernel_dtype(DType dtype) { return dtype == DType::bf16 && simd::has_bf16() ? DType::bf16 : DType::f32; }

Operand::Operand(const View& view, Layout layout, CpuStep& step, DType dtype) : view_(view), dtype_(dtype) {
  if (view.dtype == dtype && suits(view, layout)) return;
  // A broadcast stays one where the layout allows.
  View source = view;
  source.buffer = 0;
  for (size_t axis = 0; layout != Layout::dense && axis + 1 < view.sizes.size(); ++axis) {
    if (view.strides[axis] == 0) source.sizes[axis] = 1;
  }
  copy_.emplace(copy_kernel(source, dtype), step);
  region_ = step.reserve(product(source.sizes) * byte_size(dtype));
  view_.strides = dense_strides(source.sizes);
  for (size_t axis = 0; axis < view.sizes.size(); ++axis) {
    if (source.sizes[axis] != view.sizes[axis]) view_.strides[axis] = 0;
  }
}

const void* Operand::address(const Launch& launch) const {
  void* buffer = launch.inputs[view_.buffer];
  if (!copy_) return static_cast<const std::byte*>(buffer) + view_.offset * byte_size(view_.dtype);
  run_copy(*copy_, buffer, region_.in(launch), launch);
  return region_.in(launch);
}

Result::Result(const Type& type, CpuStep& step, DType written) {
  if (type.dtype == written) return;
  const int64_t count = type.count().value();
  copy_.emplace(copy_kernel({.dtype = written, .sizes = {count}, .strides = {1}}, type.dtype), step);
  region_ = step.reserve(count * byte_size(written));
}

void* Result::target(const Launch& launch) const { return copy_ ? region_.in<void>(launch) : launch.outputs[0]; }

void Result::deliver(const Launch& launch) const {
  if (copy_) run_copy(*copy_, region_.in(launch), launch.outputs[0], launch);
}

const Tensor* constant_operand(const Group& group, int operand) {
  return constant_of(group.inputs[group.operands[operand].buffer]);
}

bool is_read_once(const Group& group, int operand) {
  const int buffer = group.operands[operand].buffer;
  const auto loads_it = [&](const Instruction& instruction) {
    return instruction.kind == Instruction::Kind::load && instruction.buffer == buffer;
  };
  return std::ranges::count(group.operands, buffer, &View::buffer) == 1 &&
         std::ranges::none_of(group.kernel.body, loads_it);
}

void release_operand(const Group& group, int operand, CpuStep& step) {
  if (is_read_once(group, operand)) step.skip_input(group.operands[operand].buffer);
}

std::string layout_key(const View& view) { return formatted("{}+{}*{}", view.offset, view.sizes, view.strides); }

}  // namespace cutaway::cpu
