#include "base/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <fstream>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace cutaway {
namespace {

thread_local bool inside_job = false;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Returns the value once it differs from `old`: spinning at first, then asleep.
uint32_t await_change(const std::atomic<uint32_t>& value, uint32_t old) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
  do {
    for (int spin = 0; spin < 64; ++spin) {
      if (const uint32_t now = value.load(std::memory_order_acquire); now != old) return now;
      relax();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  value.wait(old, std::memory_order_acquire);
  return value.load(std::memory_order_acquire);
}

}  // namespace

int available_cores() {
  cpu_set_t mask;
  int cores = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                            : static_cast<int>(std::thread::hardware_concurrency());
  int quota = 0;
  int period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, (quota + period - 1) / period);
  }
  return std::max(cores, 1);
}

struct ThreadPool::State {
  // Each thread starts with the task of its own number, so that a layer's slices stay in the same cores' caches.
  void work(int thread) {
    inside_job = true;
    try {
      for (int64_t index = thread; index < count; index = next.fetch_add(1, std::memory_order_relaxed)) {
        call(task, index, thread);
      }
    } catch (...) {
      next.store(count, std::memory_order_relaxed);
      const std::scoped_lock lock(failure_mutex);
      if (!failure) failure = std::current_exception();
    }
    inside_job = false;
  }

  void serve(int thread) {
    for (uint32_t seen = await_change(job, 0); !stopping; seen = await_change(job, seen)) {
      work(thread);
      if (working.fetch_sub(1, std::memory_order_acq_rel) == 1) working.notify_one();
    }
  }

  void publish() {
    job.fetch_add(1, std::memory_order_release);
    job.notify_all();
  }

  alignas(64) std::atomic<uint32_t> job = 0;
  const void* task = nullptr;
  Call call = nullptr;
  int64_t count = 0;
  bool stopping = false;
  alignas(64) std::atomic<int64_t> next = 0;
  alignas(64) std::atomic<uint32_t> working = 0;
  alignas(64) std::mutex caller;
  std::mutex failure_mutex;
  std::exception_ptr failure;
  std::vector<std::thread> workers;
};

ThreadPool::ThreadPool(int threads) : state_(std::make_unique<State>()) {
  for (int thread = 1; thread < threads; ++thread) state_->workers.emplace_back(&State::serve, state_.get(), thread);
}

ThreadPool::~ThreadPool() {
  state_->stopping = true;
  state_->publish();
  for (std::thread& worker : state_->workers) worker.join();
}

ThreadPool& ThreadPool::shared() {
  static ThreadPool pool(available_cores());
  return pool;
}

int ThreadPool::threads() const { return static_cast<int>(state_->workers.size()) + 1; }

bool ThreadPool::in_job() { return inside_job; }

void ThreadPool::run(int64_t count, const void* task, Call call) {
  State& state = *state_;
  std::unique_lock lock(state.caller, std::defer_lock);
  if (count <= 1 || state.workers.empty() || inside_job || !lock.try_lock()) {
    for (int64_t index = 0; index < count; ++index) call(task, index, 0);
    return;
  }
  state.task = task;
  state.call = call;
  state.count = count;
  state.next.store(threads(), std::memory_order_relaxed);
  state.working.store(threads() - 1, std::memory_order_relaxed);
  state.publish();
  state.work(0);
  for (uint32_t left = state.working.load(std::memory_order_acquire); left != 0;) {
    left = await_change(state.working, left);
  }
  if (state.failure) std::rethrow_exception(std::exchange(state.failure, nullptr));
}

}  // namespace cutaway
