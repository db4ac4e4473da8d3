#include "runtime/weights.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>

#include "base/mapped_pages.h"

namespace cutaway {
namespace {

// One constant in one layout. Its own lock lets other weights be packed meanwhile.
struct Entry {
  std::mutex mutex;
  std::weak_ptr<std::byte> memory;
};

// Keeps the constant alive beside its copy, so that its address cannot come to mean another.
struct Copy {
  Tensor constant;
  Memory memory;
};

}  // namespace

struct WeightStore::State {
  using Key = std::tuple<const std::byte*, size_t, std::string>;

  std::shared_ptr<Entry> entry(Key key) {
    const std::scoped_lock lock(entries_mutex);
    if (entries.size() >= sweep_at) {
      std::erase_if(entries, [](const auto& item) {
        if (item.second.use_count() > 1) return false;
        const std::scoped_lock entry_lock(item.second->mutex);
        return item.second->memory.expired();
      });
      sweep_at = 2 * entries.size() + 256;
    }
    std::shared_ptr<Entry>& found = entries[std::move(key)];
    if (!found) found = std::make_shared<Entry>();
    return found;
  }

  Memory place(Tensor tensor) {
    bytes_placed += tensor.bytes();
    // The host reads an aligned tensor where it lies, which for a mapped file costs no memory of our own.
    // A large one, such as a table of embeddings, is worth that even if only its elements are aligned.
    constexpr size_t kPiece = 1 << 20;
    const size_t alignment = tensor.bytes() > kPiece ? byte_size(tensor.dtype()) : 64;
    if (device.is_host() && reinterpret_cast<uintptr_t>(tensor.data()) % alignment == 0) {
      const auto kept = std::make_shared<Tensor>(std::move(tensor));
      return {kept, kept->data()};
    }
    Memory memory = device.allocate(tensor.bytes());
    if (device.is_host()) {  // In pieces, so that the file's pages and their copy are never all in memory.
      for (size_t done = 0; done < tensor.bytes(); done += kPiece) {
        const size_t bytes = std::min(kPiece, tensor.bytes() - done);
        std::memcpy(memory.get() + done, tensor.data() + done, bytes);
        release_mapped_pages(tensor.data() + done, bytes);
      }
      return memory;
    }
    const std::scoped_lock lock(stream_mutex);
    if (!stream) stream = device.create_stream();
    if (tensor.bytes() > 0) stream->upload(memory.get(), tensor.data(), tensor.bytes());
    stream->wait();
    return memory;
  }

  Device& device;
  std::atomic<size_t> bytes_placed = 0;
  std::mutex entries_mutex;
  std::map<Key, std::shared_ptr<Entry>> entries;
  size_t sweep_at = 256;
  std::mutex stream_mutex;
  std::unique_ptr<Stream> stream;
};

WeightStore::WeightStore(Device& device) : state_(std::make_unique<State>(device)) {}

Device& WeightStore::device() const { return state_->device; }
WeightStore::~WeightStore() = default;

size_t WeightStore::bytes_placed() const { return state_->bytes_placed; }

Memory WeightStore::plain(const Tensor& constant) {
  return find_or_place(constant, "", [&] { return constant; });
}

Memory WeightStore::packed(const Tensor& constant, const std::string& layout, const std::function<Tensor()>& pack) {
  return find_or_place(constant, formatted("{} of {}{}", layout, constant.dtype(), constant.shape()), pack);
}

Memory WeightStore::find_or_place(const Tensor& constant, std::string layout, const std::function<Tensor()>& pack) {
  const std::shared_ptr<Entry> entry = state_->entry({constant.data(), constant.bytes(), std::move(layout)});
  const std::scoped_lock lock(entry->mutex);
  if (Memory memory = entry->memory.lock()) return memory;
  std::optional<OwnPages> own_pages;  // What packing frees would leave holes in the heap, between what it keeps.
  if (state_->device.is_host()) own_pages.emplace();
  const auto copy = std::make_shared<Copy>(constant, state_->place(pack()));
  if (copy->memory.get() != constant.data()) {
    (state_->device.is_host() ? set_aside : release_mapped_pages)(constant.data(), constant.bytes());
  }
  Memory memory(copy, copy->memory.get());
  entry->memory = memory;
  return memory;
}

}  // namespace cutaway
