#include "engine/disk_cache.h"

#include <algorithm>
#include <filesystem>

#include "base/codes.h"
#include "base/files.h"
#include "base/hash.h"

namespace cutaway {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigestLength = 32;
constexpr std::string_view kExtension = ".entry";

}  // namespace

DiskCache::DiskCache(std::string folder, Journal& journal) : folder_(std::move(folder)), journal_(journal) {}

std::string DiskCache::path_of(const std::string& key) const {
  return formatted("{}/{}{}", folder_, digest(key), kExtension);
}

std::optional<std::string> DiskCache::find(const std::string& key) const {
  if (std::error_code ignored; folder_.empty() || !fs::exists(path_of(key), ignored)) return std::nullopt;
  try {
    const Bytes file = read_file(path_of(key));
    if (file.size < kDigestLength) return std::nullopt;
    const std::string_view content = file.view().substr(kDigestLength);
    if (file.view().starts_with(digest(content))) return std::string(content);
  } catch (const Error& error) {
    journal_.warn(Error(codes::cache_unusable, "cannot read from the cache in `{}`", folder_)
                      .note("{}", error.what())
                      .help("set CUTAWAY_CACHE_DIR to a folder of your own"));
  }
  return std::nullopt;
}

void DiskCache::store(const std::string& key, const std::string& content) {
  if (folder_.empty()) return;
  try {
    if (std::error_code ignored; !has_grown_) fs::create_directories(folder_, ignored);
    write_file(path_of(key), {digest(content), content}, /*durable=*/false);
    has_grown_ = true;
  } catch (const Error& error) {
    journal_.warn(Error(codes::cache_unusable, "cannot write to the cache in `{}`, so each build starts anew", folder_)
                      .note("{}", error.what())
                      .help("set CUTAWAY_CACHE_DIR to a folder that you may write to"));
  }
}

void DiskCache::trim(uint64_t most_bytes) {
  if (!has_grown_.exchange(false)) return;
  struct Entry {
    fs::file_time_type written;
    uint64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code failure;  // Another process may be removing the same files.
  for (fs::directory_iterator file(folder_, failure); file != fs::directory_iterator(); file.increment(failure)) {
    if (file->path().extension() != kExtension) continue;
    Entry entry{file->last_write_time(failure), file->file_size(failure), file->path()};
    if (!failure) entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, std::greater(), &Entry::written);
  uint64_t kept = 0;
  for (const Entry& entry : entries) {
    kept += entry.bytes;
    if (kept > most_bytes) fs::remove(entry.path, failure);
  }
}

}  // namespace cutaway
