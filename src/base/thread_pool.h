#pragma once

#include <cstdint>
#include <memory>

namespace cutaway {

// The cores that this process may use, allowing for its affinity mask and its container's quota.
int available_cores();

// Workers that spin briefly between jobs, since layers follow each other within microseconds, and then sleep.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);  // Counting the caller, which always takes part.
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  static ThreadPool& shared();  // On all available cores, for work done while building.

  int threads() const;
  static bool in_job();  // Whether the calling thread is running a task of any pool.

  // Calls `task(index, thread)` for each index below `count`, and returns when all are done. No two calls at one
  // time share a `thread`, which is below threads(). Rethrows the first exception. Allocates nothing.
  // A job started from within a task, or while the pool serves another caller, runs on its caller alone.
  template <class Task>
  void for_each(int64_t count, const Task& task) {
    run(count, &task,
        [](const void* erased, int64_t index, int thread) { (*static_cast<const Task*>(erased))(index, thread); });
  }

 private:
  using Call = void (*)(const void* task, int64_t index, int thread);
  void run(int64_t count, const void* task, Call call);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cutaway
