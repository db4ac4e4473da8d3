#pragma once

namespace cutaway::cuda {

// CUDA's runtime, and so PyTorch, takes a thread's device from its current context, which our work replaces. When the
// outermost of these ends, the thread has its own again. It loads no driver.
class CallersContext {
 public:
  CallersContext();
  ~CallersContext();
  CallersContext(const CallersContext&) = delete;
  CallersContext& operator=(const CallersContext&) = delete;

  static void remember() noexcept;  // To be called before the current context is replaced.
};

}  // namespace cutaway::cuda
