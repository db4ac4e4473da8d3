#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace cutaway {

// Read-only bytes that stay valid while any copy of `data` lives.
struct Bytes {
  std::shared_ptr<std::byte> data;
  size_t size = 0;

  static Bytes copy_of(std::string_view text);
  std::string_view view() const { return {reinterpret_cast<const char*>(data.get()), size}; }
  Bytes slice(size_t offset, size_t length) const { return {{data, data.get() + offset}, length}; }
};

// Maps a large file into memory, so that only the pages that are used get read. Pipes and small files are read whole.
Bytes read_file(const std::string& path);

// Writes the pieces one after another. Readers see the old file or the whole new one, even after a crash.
// Files that carry a checksum and can be made again need not be `durable`, and are then written without waiting.
void write_file(const std::string& path, const std::vector<std::string_view>& pieces, bool durable = true);

}  // namespace cutaway
