#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/diagnostic.h"
#include "tensorrt/files/causes.h"

namespace cutaway::tensorrt {

// Gathers the warnings and errors of one run, and says what they mean.
class Failures {
 public:
  // `level` is the log's letter, or 0 for a line that has no prefix. Returns whether the message was kept.
  bool add(char level, std::string_view message);

  // One for each cause. `status` is the run's.
  Diagnostics explain(std::string_view status) const;

 private:
  struct Finding {
    const Cause* cause = nullptr;
    std::string message;
    std::optional<SourceNode> node;
    std::string skipped_tactic;
    bool is_error = false;
    int repeats = 0;
  };

  bool follow_parser(std::string_view message);
  Diagnostic explain(const Finding& finding, bool has_passed) const;

  std::vector<Finding> findings_;
  std::optional<SourceNode> parsing_;  // The node that the parser has begun to complain of.
  std::string skipped_tactic_;
  std::string consequence_;
};

}  // namespace cutaway::tensorrt
