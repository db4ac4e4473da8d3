#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "engine/journal.h"

namespace cutaway {

// Entries by key, one checksummed file each, so that any number of processes can share the folder. An entry that is
// damaged counts as absent. A folder that cannot be written gets one warning. Safe to call from several threads.
class DiskCache {
 public:
  DiskCache(std::string folder, Journal& journal);  // With no folder, it keeps nothing.

  std::optional<std::string> find(const std::string& key) const;
  void store(const std::string& key, const std::string& content);

  // If anything was stored, removes the oldest entries until the rest fit into `most_bytes`.
  void trim(uint64_t most_bytes = uint64_t{2} << 30);

 private:
  std::string path_of(const std::string& key) const;

  std::string folder_;
  Journal& journal_;
  std::atomic<bool> has_grown_ = false;
};

}  // namespace cutaway
