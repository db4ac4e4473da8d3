#include "engine/journal.h"

#include <algorithm>

namespace cutaway {

void Journal::set_progress_callback(std::function<void(const Progress&)> callback) {
  const std::scoped_lock lock(progress_mutex_);
  callback_ = std::move(callback);
}

void Journal::begin(std::string_view phase, int total) {
  const std::scoped_lock lock(progress_mutex_);
  progress_ = {phase, 0, total};
  if (callback_) callback_(progress_);
}

void Journal::advance() {
  const std::scoped_lock lock(progress_mutex_);
  ++progress_.done;
  if (callback_) callback_(progress_);
}

void Journal::add(Diagnostic diagnostic, Severity severity) {
  const auto node_of = [](const Diagnostic& one) { return one.node ? one.node->name : ""; };
  const std::scoped_lock lock(diagnostics_mutex_);
  const bool is_known = std::ranges::any_of(diagnostics_, [&](const Diagnostic& earlier) {
    return earlier.message == diagnostic.message && node_of(earlier) == node_of(diagnostic);
  });
  diagnostic.severity = severity;
  if (!is_known) diagnostics_.push_back(std::move(diagnostic));
}

Diagnostics Journal::diagnostics() const {
  const std::scoped_lock lock(diagnostics_mutex_);
  return diagnostics_;
}

}  // namespace cutaway
