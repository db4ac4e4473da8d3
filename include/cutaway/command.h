#pragma once

#include <string>
#include <vector>

#include "cutaway/engine.h"
#include "cutaway/error.h"

namespace cutaway::v1 {

struct CommandResult {
  int status = 0;  // The program's exit status: not 0 where `check` finds an error, or a comparison fails.
  std::string json;
  std::string text;
  std::vector<Diagnostic> diagnostics;
};

// Runs one of the program's commands in this process, as in {"profile", "model.onnx", "--device", "cpu"}, and prints
// nothing. Throws where the command could not do its job.
CUTAWAY_API CommandResult run_command(const std::vector<std::string>& words, const ProgressCallback& progress = {});

CUTAWAY_API std::string_view version();

}  // namespace cutaway::v1
