#include "base/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <fstream>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace cutaway {
namespace {

thread_local bool inside_job = false;

// How many forks lie between this process and the one that loaded us. A child has none of its parent's threads.
std::atomic<int> fork_depth = 0;
[[maybe_unused]] const int kWatchesForks = pthread_atfork(nullptr, nullptr, [] { ++fork_depth; });

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

enum class Turn : uint32_t { idle, offered, working, stop };

// Returns the turn once it differs from `old`. It spins, then lets other threads have the core, and at last sleeps.
Turn await_change(const std::atomic<Turn>& turn, Turn old) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  for (Clock::duration waited{}; waited < std::chrono::milliseconds(1); waited = Clock::now() - start) {
    for (int spin = 0; spin < 64; ++spin) {
      if (const Turn now = turn.load(std::memory_order_acquire); now != old) return now;
      relax();
    }
    if (waited > std::chrono::microseconds(100)) std::this_thread::yield();
  }
  turn.wait(old, std::memory_order_acquire);
  return turn.load(std::memory_order_acquire);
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

// The caller offers a job to each worker, and takes the offer back if the worker has not come by the time that all
// else is done. So a worker that is asleep, or has lost its core, delays nothing.
struct ThreadPool::State {
  struct alignas(64) Worker {
    std::atomic<Turn> turn = Turn::idle;
    std::thread thread;

    void set(Turn next) {
      turn.store(next);
      turn.notify_one();
    }
    bool answer_offer(Turn next) {
      Turn expected = Turn::offered;
      return turn.compare_exchange_strong(expected, next);
    }
  };

  explicit State(int threads) : workers(std::max(threads, 1) - 1) {}
  ~State() {
    if (is_inherited()) forget_workers();
    for (Worker& worker : workers) worker.set(Turn::stop);
    for (Worker& worker : workers) {
      if (worker.thread.joinable()) worker.thread.join();
    }
  }

  bool is_inherited() const { return started_at != fork_depth.load(std::memory_order_relaxed); }

  // They can be neither joined nor detached, as their handles may by now be those of other threads.
  void forget_workers() {
    for (Worker& worker : workers) std::construct_at(&worker);
  }

  void start_workers() {
    started_at = fork_depth;
    for (int thread = 1; thread <= std::ssize(workers); ++thread)
      workers[thread - 1].thread = std::thread(&State::serve, this, thread);
  }

  // Each thread starts with the task of its own number, so that a layer's slices stay in the same cores' caches.
  void work(int64_t first, int thread) {
    inside_job = true;
    try {
      for (int64_t index = first; index < count; index = next.fetch_add(1, std::memory_order_relaxed)) {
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
    Worker& self = workers[thread - 1];
    while (await_change(self.turn, Turn::idle) != Turn::stop) {
      if (!self.answer_offer(Turn::working)) continue;
      work(thread, thread);
      self.set(Turn::idle);
    }
  }

  std::vector<Worker> workers;
  int started_at = 0;  // A fork_depth.
  const void* task = nullptr;
  Call call = nullptr;
  int64_t count = 0;
  alignas(64) std::atomic<int64_t> next = 0;
  alignas(64) std::mutex caller;
  std::mutex failure_mutex;
  std::exception_ptr failure;
};

ThreadPool::ThreadPool(int threads) : state_(std::make_unique<State>(threads)) { state_->start_workers(); }

ThreadPool::~ThreadPool() = default;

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
  if (state.is_inherited()) {
    state.forget_workers();
    state.start_workers();
  }
  state.task = task;
  state.call = call;
  state.count = count;
  const int helpers = static_cast<int>(std::min<int64_t>(count, threads())) - 1;
  state.next.store(helpers + 1, std::memory_order_relaxed);
  for (int i = 0; i < helpers; ++i) state.workers[i].set(Turn::offered);
  state.work(0, 0);
  for (int i = 0; i < helpers; ++i) {
    if (state.workers[i].answer_offer(Turn::idle)) state.work(i + 1, 0);
  }
  for (int i = 0; i < helpers; ++i) await_change(state.workers[i].turn, Turn::working);
  if (state.failure) std::rethrow_exception(std::exchange(state.failure, nullptr));
}

}  // namespace cutaway
