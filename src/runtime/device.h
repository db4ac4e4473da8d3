#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace cutaway {

// Memory on a device, aligned to at least 64 bytes on a CPU and 256 on a GPU.
using Memory = std::shared_ptr<std::byte>;

// Work that was recorded once, with its addresses, and is cheap to issue again: a CUDA graph.
class Recording {
 public:
  virtual ~Recording() = default;
  virtual void replay() = 0;  // On the stream that recorded it.
};

// An ordered queue of work, for one thread at a time. On a CPU, work is done when its call returns.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual void upload(void* device, const void* host, size_t bytes) = 0;    // `host` may be reused on return.
  virtual void download(void* host, const void* device, size_t bytes) = 0;  // Waits.
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  virtual void fill(void* device, std::byte value, size_t bytes) = 0;
  virtual void wait() = 0;

  // Captures what `enqueue` issues, without running it. Null where the device has nothing to gain.
  virtual std::unique_ptr<Recording> record(const std::function<void()>& enqueue) = 0;

  // The same for `enqueue(0)`, `enqueue(1)` and so on, each of which need only wait for those that `after` lists.
  virtual std::unique_ptr<Recording> record_branches(const std::vector<std::vector<int>>& after,
                                                     const std::function<void(int)>& enqueue) {
    return record([&] {
      for (int index = 0; index < std::ssize(after); ++index) enqueue(index);
    });
  }

  // The milliseconds that the device spends on what `enqueue` issues. Waits.
  virtual double time(const std::function<void()>& enqueue) = 0;

  // The same for `enqueue(0)` to `enqueue(count - 1)`. A GPU queues them all between events, and waits only once.
  virtual std::vector<double> time_each(int count, const std::function<void(int)>& enqueue) {
    std::vector<double> times(count);
    for (int index = 0; index < count; ++index) times[index] = time([&] { enqueue(index); });
    return times;
  }

  // A word that kernels can write and the host can read after wait(). See Launch::fault_code.
  virtual int32_t* fault_word() = 0;

  // For sharing a GPU with other libraries, whose streams come as a CUstream. Neither makes the host wait.
  virtual void* handle() { return nullptr; }
  virtual void follow(void* /*other*/) {}   // Later work here starts after what `other` holds now.
  virtual void precede(void* /*other*/) {}  // Later work on `other` starts after what is here now.
};

class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;         // "cpu", "cuda:0"
  virtual std::string description() const = 0;  // "NVIDIA H100 80GB HBM3"
  virtual bool is_host() const = 0;             // Whether its memory is the host's own.

  virtual Memory allocate(size_t bytes) = 0;  // Throws out-of-memory.
  virtual size_t peak_bytes() const = 0;      // The most that was allocated at one time.
  virtual std::unique_ptr<Stream> create_stream() = 0;
};

}  // namespace cutaway
