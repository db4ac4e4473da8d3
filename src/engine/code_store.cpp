#include "engine/code_store.h"

#include "base/hash.h"

namespace cutaway {
namespace {

constexpr size_t kMostEntries = 256;

thread_local bool is_keeping = false;

struct Keeping {
  ~Keeping() { is_keeping = before; }
  bool before = std::exchange(is_keeping, true);
};

}  // namespace

std::shared_ptr<CodeStore::Entry> CodeStore::entry(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Entry>& found = entries_[name];
  if (!found) found = std::make_shared<Entry>();
  return found;
}

std::string CodeStore::get(const std::string& key, const std::function<std::string()>& compile) {
  const std::string name = digest(key);
  const std::shared_ptr<Entry> found = entry(name);
  const std::scoped_lock lock(found->mutex);
  if (!found->code) found->code = disk_.find("code " + name);
  if (!found->code) {
    found->code = compile();
    disk_.store("code " + name, *found->code);
  }
  if (is_keeping) found->is_kept = true;
  return *found->code;
}

void CodeStore::keep(const CompiledCode& code) {
  for (const auto& [name, text] : code) {
    const std::shared_ptr<Entry> found = entry(name);
    const std::scoped_lock lock(found->mutex);
    if (!found->code) found->code = text;
    found->is_kept = true;
  }
}

void CodeStore::keep_what_is_used_by(const std::function<void()>& action) {
  const Keeping keeping;
  action();
}

CompiledCode CodeStore::kept() const {
  const std::scoped_lock lock(mutex_);
  CompiledCode code;
  for (const auto& [name, found] : entries_) {
    if (found->is_kept) code.emplace(name, *found->code);
  }
  return code;
}

void CodeStore::forget_the_rest() {
  const std::scoped_lock lock(mutex_);
  if (entries_.size() < kMostEntries) return;
  std::erase_if(entries_, [](const auto& item) { return !item.second->is_kept; });
}

}  // namespace cutaway
