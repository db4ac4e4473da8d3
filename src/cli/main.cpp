#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "base/controls.h"
#include "base/log.h"
#include "base/mapped_pages.h"
#include "base/render.h"
#include "cli/command_line.h"
#include "cli/terminal.h"

namespace cutaway::cli {
namespace {

void print(std::FILE* stream, const std::string& text) { std::fwrite(text.data(), 1, text.size(), stream); }

// The file that the diagnostics' nodes are in: a command's one positional argument.
std::string subject_of(const CommandLine& line) {
  if (line.command == nullptr || line.command->options.empty()) return "";
  const std::string& first = line.command->options.front().name;
  return first.starts_with('-') || line.arguments.texts(first).size() != 1 ? "" : line.arguments.text(first);
}

void print_for_people(const CommandLine& line, const Result& result) {
  std::FILE* stream = line.command != nullptr && line.command->diagnostics_are_results ? stdout : stderr;
  print(stream, render(result.diagnostics, {.file = subject_of(line), .colour = takes_colour(stream)}));
  if (!result.diagnostics.empty() && !result.text.empty()) print(stream, "\n");
  print(stdout, without_controls(result.text));
}

// By the words, as parsing them may be what failed.
bool wants_json(const std::vector<std::string>& words) { return std::ranges::count(words, "--json") > 0; }

std::string as_json(const Result& result, const std::vector<std::string>& words) {
  return to_json(result, find_command(words[0]) != nullptr ? words[0] : "").dump(2) + "\n";
}

// A large request that fails is thrown as usual. But protobuf can crash while it unwinds from a small one, so when no
// memory at all is left the program ends on the spot, with a message that was written beforehand.
void end_cleanly_when_memory_is_gone(const std::vector<std::string>& words) {
  static std::string message;
  static std::FILE* stream = wants_json(words) ? stdout : stderr;
  const Result result{.diagnostics = out_of_host_memory()};
  message = wants_json(words) ? as_json(result, words) : render(result.diagnostics, {});
  std::set_new_handler([] {
    if (has_room_for(size_t{1} << 20)) throw std::bad_alloc();
    print(stream, message);
    std::fflush(stream);
    std::_Exit(static_cast<int>(Blame::machine));
  });
}

int run(const std::vector<std::string>& words) {
  CommandLine line;
  Result result;
  try {
    end_cleanly_when_memory_is_gone(words);
    line = parse_command_line(words);
    if (line.command == nullptr) {
      print(stdout, line.reply);
      return 0;
    }
    if (line.arguments.has("--verbose")) set_log_sink(print_log_line);
    line.arguments.progress = show_progress;
    result = line.run();
  } catch (const std::exception&) {
    result.diagnostics = caught_diagnostics();
  }
  erase_progress();
  if (wants_json(words)) {
    print(stdout, as_json(result, words));
  } else {
    print_for_people(line, result);
  }
  return exit_status(result);
}

int dispatch(const std::string& program, const std::vector<std::string>& words) {
  const Command* linked = find_command(program.substr(program.rfind('/') + 1));
  if (linked != nullptr && linked->main != nullptr) return linked->main(words);
  const Command* named = words.empty() ? nullptr : find_command(words.front());
  if (named != nullptr && named->main != nullptr) return named->main({words.begin() + 1, words.end()});
  return run(words);
}

void prepare_process() {
  // Were a standard stream closed, the next file to be opened would take its number, and with it our messages.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/", O_RDONLY);
  }
  std::signal(SIGXFSZ, SIG_IGN);  // A write past `ulimit -f` then fails, and can be explained.
}

}  // namespace
}  // namespace cutaway::cli

int main(int argc, char** argv) {
  cutaway::cli::prepare_process();
  const int status = cutaway::cli::dispatch(argv[0], {argv + 1, argv + argc});
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
  std::perror("error[cannot-write]: cannot write to standard output");
  return static_cast<int>(cutaway::Blame::machine);
}
