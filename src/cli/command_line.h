#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace cutaway::cli {

// Parses the words after the program's name. Throws a usage error. With --help or --version, only `reply` is set.
struct CommandLine {
  const Command* command = nullptr;
  Arguments arguments;
  std::string reply;

  Result run() const;
};
CommandLine parse_command_line(const std::vector<std::string>& words);

const Command* find_command(std::string_view name);

}  // namespace cutaway::cli
