#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <optional>

#include "base/tensor.h"
#include "base/thread_pool.h"
#include "runtime/step.h"

namespace cutaway::cpu {

struct Span {
  int64_t first = 0;
  int64_t count = 0;
};

// Part `index` of `count` things that are cut into `parts`, at multiples of `unit`, as evenly as can be.
inline Span part_of(int64_t count, int64_t parts, int64_t index, int64_t unit = 1) {
  const int64_t units = divide_up(count, unit);
  const int64_t first = units * index / parts * unit;
  return {first, std::min(count, units * (index + 1) / parts * unit) - first};
}

// Hands out the numbers below a count. Each thread goes through a range of its own, in order, so that what it touches
// stays in its caches from item to item and from layer to layer. Then it helps the others with theirs.
class Items {
 public:
  static constexpr int kMostRanges = 64;
  struct alignas(64) Range {
    int64_t next;
    int64_t end;
  };

  Items(std::span<Range> ranges, size_t own) : ranges_(ranges), at_(own % ranges.size()) {}

  std::optional<int64_t> next() {
    for (; emptied_ < ranges_.size(); ++emptied_, at_ = (at_ + 1) % ranges_.size()) {
      const int64_t item = std::atomic_ref(ranges_[at_].next).fetch_add(1, std::memory_order_relaxed);
      if (item < ranges_[at_].end) return item;
    }
    return std::nullopt;
  }

 private:
  std::span<Range> ranges_;
  size_t at_;
  size_t emptied_ = 0;
};

// What the steps of one back end share: its threads, and the facts that blocking is planned from.
class Machine {
 public:
  explicit Machine(int threads);

  int threads() const { return pool_.threads(); }
  ThreadPool& pool() { return pool_; }
  int64_t cache_bytes() const { return cache_bytes_; }  // Of one core's second level.

  // Calls `work(Items&, thread)` on each thread.
  template <class Work>
  void share(int64_t count, const Work& work) {
    const int64_t workers = std::min<int64_t>(count, threads());
    const int64_t parts = std::min<int64_t>(workers, Items::kMostRanges);
    std::array<Items::Range, Items::kMostRanges> ranges;
    for (int64_t part = 0; part < parts; ++part) ranges[part] = {count * part / parts, count * (part + 1) / parts};
    pool_.for_each(workers, [&](int64_t worker, int thread) {
      Items items({ranges.data(), static_cast<size_t>(parts)}, worker);
      work(items, thread);
    });
  }

  // Calls `work(first, end, thread)` on ranges that cover `count` items, which take `cost` element operations in all.
  template <class Work>
  void for_ranges(int64_t count, int64_t cost, const Work& work) {
    constexpr int64_t kLeastCost = 16 << 10;  // About what it takes to wake a spinning thread and hear from it.
    const int64_t parts = std::min({count, std::max<int64_t>(cost / kLeastCost, 1), int64_t{8} * threads()});
    share(parts, [&](Items& items, int thread) {
      while (const auto part = items.next()) work(count * *part / parts, count * (*part + 1) / parts, thread);
    });
  }

 private:
  ThreadPool pool_;
  int64_t cache_bytes_;
};

using SharedMachine = std::shared_ptr<Machine>;

// A part of a step's workspace.
struct Region {
  size_t offset = 0;
  size_t stride = 0;  // From one thread's copy to the next.

  template <class T = float>
  T* in(const Launch& launch, int thread = 0) const {
    return reinterpret_cast<T*>(static_cast<std::byte*>(launch.workspace) + offset + thread * stride);
  }
};

// A step that runs on a Machine, and lays out its workspace while it is built.
class CpuStep : public Step {
 public:
  explicit CpuStep(SharedMachine machine) : machine_(std::move(machine)) {}

  Machine& machine() const { return *machine_; }
  size_t workspace_bytes() const override { return workspace_bytes_; }
  bool reads_input(int position) const override { return std::ranges::count(packed_inputs_, size_t(position)) == 0; }

  Region reserve(size_t bytes, int copies = 1) {
    const Region region{workspace_bytes_, static_cast<size_t>(round_up(static_cast<int64_t>(bytes), 64))};
    workspace_bytes_ += region.stride * copies;
    return region;
  }
  Region reserve_for_each_thread(size_t bytes) { return reserve(bytes, machine_->threads()); }

  void skip_input(int position) { packed_inputs_.push_back(first_input_ + position); }
  size_t number_inputs_from(size_t first) { return first_input_ = first; }  // For the parts that are built next.

 private:
  SharedMachine machine_;
  size_t workspace_bytes_ = 0;
  size_t first_input_ = 0;
  std::vector<size_t> packed_inputs_;
};

}  // namespace cutaway::cpu
