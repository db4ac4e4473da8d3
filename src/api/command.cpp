#include "cutaway/command.h"

#include "api/access.h"
#include "base/codes.h"
#include "cli/command_line.h"

namespace cutaway::v1 {

CommandResult run_command(const std::vector<std::string>& words, const ProgressCallback& progress) {
  return guarded([&]() -> CommandResult {
    const cli::Command* command = words.empty() ? nullptr : cli::find_command(words.front());
    if (command != nullptr && command->run == nullptr) {
      throw cutaway::Error(codes::usage, "`{}` needs a process of its own", command->name)
          .help("start the program `cutaway` for it");
    }
    cli::CommandLine line = cli::parse_command_line(words);
    if (line.command == nullptr) return {.json = "{}", .text = line.reply};
    line.arguments.progress = to_inner(progress);
    const cli::Result result = line.run();
    return {.status = cli::exit_status(result),
            .json = to_json(result, line.command->name).dump(),
            .text = result.text,
            .diagnostics = to_public(result.diagnostics)};
  });
}

std::string_view version() { return CUTAWAY_VERSION; }

}  // namespace cutaway::v1
