#pragma once

#include <cstddef>
#include <memory>

// Weights that were packed are still needed, to plan for other sizes, but they need not stay in memory.
namespace cutaway {

// An open file, read-only. Null if it cannot be mapped, with the reason in errno.
std::shared_ptr<std::byte> map_file(int descriptor, size_t bytes);

// Memory that shares no page with any other, and so can be set aside. Null if there is not enough.
std::shared_ptr<std::byte> map_own_pages(size_t bytes);

// Whether the process could take so much more memory now. Asking allocates nothing.
bool has_room_for(size_t bytes);

// While one lives, allocate_host() gives this thread its large blocks from map_own_pages().
class OwnPages {
 public:
  OwnPages();
  ~OwnPages();
  OwnPages(const OwnPages&) = delete;
  OwnPages& operator=(const OwnPages&) = delete;

  static bool are_wanted(size_t bytes);
};

// If these bytes lie in a mapped file, they stop taking the process's memory until they are next read.
void release_mapped_pages(const void* start, size_t bytes);

// The same, but a block from map_own_pages() first becomes a mapped file: an unnamed one, in $TMPDIR or /var/tmp. Its
// address and content stay, so other threads may be reading it, but none of it may be written again. It stays in
// memory if that folder is itself in memory, or has little room.
void set_aside(const void* start, size_t bytes);

}  // namespace cutaway
