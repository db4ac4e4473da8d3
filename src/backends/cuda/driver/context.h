#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backends/cuda/driver/api.h"
#include "backends/cuda/kernel_source.h"

namespace cutaway::cuda {

struct DeviceFacts {
  CUdevice device = 0;
  std::string name;
  size_t memory_bytes = 0;
  Target target;
};

int device_count();
DeviceFacts facts_of(int index);  // Creates no context. Throws no-device.

// A GPU's primary context, and the pinned host memory that its streams share. Any thread may call.
class Context {
 public:
  // Starting one takes a good part of a second, so it lasts until the process ends.
  static Context& of(int index);

  int index() const { return index_; }
  const DeviceFacts& facts() const { return facts_; }

  const DriverApi& enter() const;                   // Makes it the calling thread's.
  const DriverApi& enter_quietly() const noexcept;  // For destructors, which may run after the driver has shut down.

  // Words that both the host and kernels reach by one address.
  int32_t* take_word();
  void return_word(int32_t* word);

  // Queues a copy through pinned memory, a piece at a time, so that the transfer overlaps the reading of `host`.
  void upload(CUstream stream, std::byte* device, const std::byte* host, size_t bytes);

 private:
  struct Stage {
    void* memory = nullptr;
    CUevent emptied = nullptr;
  };

  explicit Context(int index);
  void* allocate_pinned(size_t bytes) const;
  Stage take_stage();
  void return_stage(Stage stage);

  int index_;
  DeviceFacts facts_;
  CUcontext handle_ = nullptr;

  std::mutex mutex_;
  std::vector<int32_t*> free_words_;
  std::deque<Stage> stages_;  // The longest in flight first.
};

}  // namespace cutaway::cuda
