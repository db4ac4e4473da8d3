#include "base/mapped_pages.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "base/environment.h"
#include "base/tensor.h"

namespace cutaway {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

thread_local int own_pages_wanted = 0;

size_t page_size() { return sysconf(_SC_PAGESIZE); }  // Some Arm kernels have 16 or 64 KiB.

struct Mapping {
  enum class State : uint8_t { own, staying, file };  // Only a file's pages come back after they are dropped.

  std::byte* start = nullptr;
  size_t bytes = 0;
  State state = State::own;
};

class Mappings {
 public:
  static Mappings& all() {
    static auto* const instance = new Mappings;  // Other static objects may hold a file until the very end.
    return *instance;
  }

  std::shared_ptr<std::byte> adopt(const Mapping& mapping) {
    update(mapping);
    return {mapping.start, [](std::byte* start) { all().unmap(start); }};
  }

  // The kernel allows a process 65,530 by default, and others need some too.
  bool are_many() {
    constexpr size_t kMost = 16'000;
    const std::scoped_lock lock(mutex_);
    return by_start_.size() >= kMost;
  }

  void update(const Mapping& mapping) {
    const std::scoped_lock lock(mutex_);
    by_start_[mapping.start] = mapping;
  }

  // With `claims`, only one caller ever finds a mapping to be `own`.
  std::optional<Mapping> find(const void* address, bool claims = false) {
    const std::scoped_lock lock(mutex_);
    const auto after = by_start_.upper_bound(address);
    if (after == by_start_.begin()) return std::nullopt;
    Mapping& stored = std::prev(after)->second;
    const Mapping found = stored;
    if (std::greater_equal<const void*>()(address, found.start + found.bytes)) return std::nullopt;
    if (claims && found.state == Mapping::State::own) stored.state = Mapping::State::staying;
    return found;
  }

 private:
  void unmap(std::byte* start) {
    std::unique_lock lock(mutex_);
    const size_t bytes = by_start_.extract(start).mapped().bytes;
    lock.unlock();
    munmap(start, bytes);
  }

  std::mutex mutex_;
  std::map<const void*, Mapping> by_start_;
};

// A file with no name that may take so many bytes, or -1.
int open_spare_file(size_t bytes) {
  constexpr uint64_t kRoomLeft = uint64_t{2} << 30;
  std::string path = temporary_root("/var/tmp");
  struct statfs disk{};
  rlimit largest_file{};
  if (statfs(path.c_str(), &disk) != 0 || disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC ||
      disk.f_type == NFS_SUPER_MAGIC || disk.f_bavail * disk.f_bsize < bytes + kRoomLeft ||
      getrlimit(RLIMIT_FSIZE, &largest_file) != 0 || largest_file.rlim_cur < bytes) {
    return -1;
  }
  if (const int file = open(path.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600); file >= 0) return file;
  path += "/cutaway-XXXXXX";
  const int file = mkostemp(path.data(), O_CLOEXEC);
  if (file >= 0) unlink(path.c_str());
  return file;
}

bool move_to_file(const Mapping& mapping) {
  const size_t bytes = mapping.bytes;
  const Descriptor file(open_spare_file(bytes));
  if (file.get() < 0 || !file.write_all({reinterpret_cast<const char*>(mapping.start), bytes})) return false;
  // A mapping that fails may have unmapped its place already, so the file is mapped elsewhere first, and then moved.
  void* copy = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (copy == MAP_FAILED) return false;
  if (mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, mapping.start) != MAP_FAILED) return true;
  munmap(copy, bytes);
  return false;
}

}  // namespace

std::shared_ptr<std::byte> map_file(int descriptor, size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (memory == MAP_FAILED) return nullptr;
  return Mappings::all().adopt({static_cast<std::byte*>(memory), bytes, Mapping::State::file});
}

std::shared_ptr<std::byte> map_own_pages(size_t bytes) {
  const size_t alignment = bytes >= kHugePage ? kHugePage : page_size();
  const size_t length = round_up(std::max<size_t>(bytes, 1), page_size());
  const size_t slack = alignment - page_size();
  void* memory = mmap(nullptr, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  const size_t before = -reinterpret_cast<uintptr_t>(memory) % alignment;
  std::byte* start = static_cast<std::byte*>(memory) + before;
  if (before > 0) munmap(memory, before);
  if (before < slack) munmap(start + length, slack - before);
  if (alignment == kHugePage) madvise(start, length, MADV_HUGEPAGE);
  return Mappings::all().adopt({start, length});
}

bool has_room_for(size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

OwnPages::OwnPages() { ++own_pages_wanted; }
OwnPages::~OwnPages() { --own_pages_wanted; }

bool OwnPages::are_wanted(size_t bytes) {
  constexpr size_t kSmallest = 64 << 10;
  return own_pages_wanted > 0 && bytes >= kSmallest && !Mappings::all().are_many();
}

void release_mapped_pages(const void* start, size_t bytes) {
  const std::optional<Mapping> mapping = Mappings::all().find(start);
  if (!mapping || mapping->state != Mapping::State::file) return;
  // Reading one page of a file maps its neighbours too, as far as the kernel keeps them in one piece.
  constexpr size_t kNeighbours = kHugePage;
  const size_t offset = static_cast<const std::byte*>(start) - mapping->start;
  const size_t first = (offset - std::min(offset, kNeighbours)) / page_size() * page_size();
  madvise(mapping->start + first, std::min(offset + bytes + kNeighbours, mapping->bytes) - first, MADV_DONTNEED);
}

void set_aside(const void* start, size_t bytes) {
  const std::optional<Mapping> mapping = Mappings::all().find(start, /*claims=*/true);
  if (!mapping || mapping->state != Mapping::State::own) return release_mapped_pages(start, bytes);
  if (move_to_file(*mapping)) Mappings::all().update({mapping->start, mapping->bytes, Mapping::State::file});
}

}  // namespace cutaway
