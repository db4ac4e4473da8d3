#include "analysis/trtexec/trtexec.h"

#include "cli/command.h"

namespace cutaway::cli {

Command trtexec_command() {
  return {.name = "trtexec",
          .summary = "stand in for TensorRT's trtexec, with its flags, log lines and files",
          .main = [](const std::vector<std::string>& words) { return trtexec::run(words, caught_diagnostics); }};
}

}  // namespace cutaway::cli
