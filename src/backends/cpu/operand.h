#pragma once

#include <optional>

#include "backends/cpu/kernel_step.h"
#include "kernel/group.h"

namespace cutaway::cpu {

// The type in which our kernels read and write floats of this one: bf16 where it is that and they can, else f32.
DType kernel_dtype(DType dtype);

// What a kernel can read where it lies.
enum class Layout : uint8_t { any, unit_step, dense };

// An anchor's operand as a kernel needs it: where it lies if that will do, or else copied to the workspace on each run.
class Operand {
 public:
  Operand(const View& view, Layout layout, CpuStep& step, DType dtype = DType::f32);

  const Ints& sizes() const { return view_.sizes; }
  const Ints& strides() const { return view_.strides; }
  DType dtype() const { return dtype_; }
  int64_t element_bytes() const { return static_cast<int64_t>(byte_size(dtype_)); }

  template <class T = float>
  const T* fetch(const Launch& launch) const {
    return static_cast<const T*>(address(launch));
  }

 private:
  const void* address(const Launch& launch) const;

  View view_;
  DType dtype_;
  std::optional<ParallelKernel> copy_;
  Region region_;
};

// An anchor's dense result, which a kernel writes as `written` whatever its type.
class Result {
 public:
  Result(const Type& type, CpuStep& step, DType written);

  void* target(const Launch& launch) const;
  void deliver(const Launch& launch) const;

 private:
  std::optional<ParallelKernel> copy_;
  Region region_;
};

// The constant that an operand is a view of, or null.
const Tensor* constant_operand(const Group& group, int operand);

bool is_read_once(const Group& group, int operand);  // Whether nothing else in the group reads its buffer.

// Tells the plan that the step has its own copy of that constant, unless the group reads it elsewhere too.
void release_operand(const Group& group, int operand, CpuStep& step);

std::string layout_key(const View& view);  // Tells views of one constant apart in the weight store.

}  // namespace cutaway::cpu
