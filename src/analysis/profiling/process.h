#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/diagnostic.h"
#include "base/process.h"

// Other programs, run so that whatever becomes of them can be told.
namespace cutaway {

// Makes `name`, which may have folders in it, a link to the target.
void link_into(const TemporaryFolder& folder, const std::string& name, const std::string& target);

// A new, empty file among the user's logs. The oldest are removed.
std::string new_log(const std::string& purpose);

struct Invocation {
  std::vector<std::string> words;
  std::string input = "/dev/null";
  std::string output;  // Empty: the log.
  std::string log;     // Standard error is added to its end.

  // Called many times a second. The process is killed if it returns false, or throws.
  std::function<bool()> may_go_on = nullptr;
};

struct Ending : Process::Ending {
  bool was_stopped = false;  // By `may_go_on`.

  bool is_success() const { return status == 0 && signal == 0; }
};

Ending run_process(const Invocation& invocation);

// Throws cannot-write if a Cutaway that was run with --json could not print all of its result to the file at `path`.
void require_whole_result(std::string_view printed, const Process::Ending& ending, const std::string& path);

std::string signal_name(int signal);  // "SIGSEGV (Segmentation fault)"

// Adds the log's last lines, and its path.
Error with_log(Error error, const std::string& log);

std::string shell_words(const std::vector<std::string>& words);  // Quoted for any POSIX shell.
std::string text_in(const std::string& path);                    // Empty if there is no such file.

}  // namespace cutaway
