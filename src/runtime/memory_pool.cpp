#include "runtime/memory_pool.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/tensor.h"

namespace cutaway {

struct MemoryPool::Shelf {
  using Key = std::pair<size_t, const std::byte*>;  // With the address, so that one sequence of calls repeats itself.

  std::mutex mutex;
  std::map<Key, Memory> blocks;
  size_t bytes = 0;
};

MemoryPool::MemoryPool(Device& device, Stream& stream)
    : device_(device), stream_(stream), shelf_(std::make_shared<Shelf>()) {}

Memory MemoryPool::take(size_t bytes) {
  constexpr size_t kMostIdleBytes = size_t{32} << 20;
  size_t length = round_up(std::max<size_t>(bytes, 1), 256);
  Memory block;
  std::map<Shelf::Key, Memory> surplus;
  {
    const std::scoped_lock lock(shelf_->mutex);
    const auto fit = shelf_->blocks.lower_bound({length, nullptr});
    if (fit != shelf_->blocks.end() && fit->first.first <= 2 * length) {
      length = fit->first.first;
      block = std::move(shelf_->blocks.extract(fit).mapped());
      shelf_->bytes -= length;
    } else if (shelf_->bytes > kMostIdleBytes) {
      surplus.swap(shelf_->blocks);
      shelf_->bytes = 0;
    }
  }
  if (!surplus.empty()) {
    stream_.wait();  // The device may give these blocks to another stream at once.
    surplus.clear();
  }
  if (!block) block = device_.allocate(length);
  return {block.get(), [block, length, home = std::weak_ptr(shelf_)](std::byte* address) mutable {
            if (const std::shared_ptr<Shelf> shelf = home.lock()) {
              const std::scoped_lock lock(shelf->mutex);
              shelf->blocks.emplace(Shelf::Key{length, address}, std::move(block));
              shelf->bytes += length;
            }
            block.reset();
          }};
}

}  // namespace cutaway
