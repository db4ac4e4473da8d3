#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "backends/backend.h"
#include "engine/disk_cache.h"

namespace cutaway {

using CompiledCode = std::map<std::string, std::string>;  // By the digest of its key.

// An engine's code cache: memory first, then the disk, then the compiler.
class CodeStore final : public CodeCache {
 public:
  explicit CodeStore(DiskCache& disk) : disk_(disk) {}

  std::string get(const std::string& key, const std::function<std::string()>& compile) override;

  // Kept code stays in memory, and goes into engine files. The rest is forgotten between plans, once it is much.
  void keep(const CompiledCode& code);
  void keep_what_is_used_by(const std::function<void()>& action);  // On the calling thread.
  CompiledCode kept() const;
  void forget_the_rest();

 private:
  struct Entry {
    std::mutex mutex;
    std::optional<std::string> code;
    std::atomic<bool> is_kept = false;
  };
  std::shared_ptr<Entry> entry(const std::string& name);

  DiskCache& disk_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Entry>> entries_;
};

}  // namespace cutaway
