#pragma once

#include <functional>
#include <mutex>

#include "base/diagnostic.h"
#include "engine/options.h"

namespace cutaway {

// What an engine has to tell its user: progress, warnings and notes. Safe to call from several threads.
class Journal {
 public:
  void set_progress_callback(std::function<void(const Progress&)> callback);
  void begin(std::string_view phase, int total = 0);
  void advance();

  // An Error is the handy way to compose a diagnostic. One that says the same as an earlier one is dropped.
  void warn(const Error& finding) { add(finding.primary(), Severity::warning); }
  void note(const Error& finding) { add(finding.primary(), Severity::note); }
  void add(Diagnostic diagnostic, Severity severity);
  Diagnostics diagnostics() const;

 private:
  std::mutex progress_mutex_;
  std::function<void(const Progress&)> callback_;
  Progress progress_;
  mutable std::mutex diagnostics_mutex_;
  Diagnostics diagnostics_;
};

}  // namespace cutaway
