#pragma once

#include <list>
#include <memory>

#include "runtime/array.h"
#include "runtime/bound_plan.h"
#include "runtime/memory_pool.h"

namespace cutaway {

// A stream with the memory that its plans run in, for one thread at a time.
class Executor {
 public:
  explicit Executor(Device& device);
  ~Executor();
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  Device& device() const { return device_; }
  Stream& stream() const { return *stream_; }

  Array allocate(DType dtype, Ints shape);
  Array copy_of(const Array& array);    // In new device memory.
  bool is_usable(const Array& array);   // Whether it lies on the device, aligned as kernels need.
  Array to_device(const Array& array);  // A copy only if it is not usable as it is.
  Tensor to_host(const Array& array);   // It shares the array's memory, if that is the host's.
  void copy(const Array& to, const Array& from, size_t offset = 0);

  // The arrays must be usable, and stay alive while it runs. Plans share one arena, so they take turns.
  std::shared_ptr<BoundPlan> bind(const std::shared_ptr<const Plan>& plan, const Arrays& inputs, const Arrays& outputs);

  void forget_plans();  // Waits.

  // Waits. Returns the code of a layer that has met an index out of range since the last call, or 0.
  int32_t take_fault();

 private:
  Device& device_;
  std::unique_ptr<Stream> stream_;
  MemoryPool pool_;
  Memory arena_;
  size_t arena_bytes_ = 0;
  std::list<std::shared_ptr<BoundPlan>> recent_;  // The latest first.
};

}  // namespace cutaway
