#include "analysis/profiling/process.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <ctime>
#include <deque>
#include <filesystem>

#include "base/codes.h"
#include "base/environment.h"
#include "report/text.h"
#include "report/text_file.h"

namespace cutaway {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLogsKept = 50;
constexpr size_t kLinesQuoted = 8;

void remove_old_logs(const std::string& folder) {
  std::error_code ignored;  // Another process may be doing the same.
  std::vector<fs::path> logs;
  for (fs::directory_iterator file(folder, ignored); file != fs::directory_iterator(); file.increment(ignored)) {
    if (file->path().extension() == ".log") logs.push_back(file->path());
  }
  std::ranges::sort(logs);
  for (size_t i = 0; i + kLogsKept < logs.size(); ++i) fs::remove(logs[i], ignored);
}

}  // namespace

void link_into(const TemporaryFolder& folder, const std::string& name, const std::string& target) {
  const fs::path place = folder / name;
  if (name.starts_with('/') || std::ranges::count(fs::path(name), "..") > 0 || !fs::exists(target)) {
    throw Error(codes::cannot_read, "cannot send `{}`: it is missing, or lies outside the model's folder", target)
        .help("check the path, and keep a model's weights in its own folder");
  }
  fs::create_directories(place.parent_path());
  if (!fs::exists(place)) fs::create_symlink(fs::absolute(target), place);
}

std::string new_log(const std::string& purpose) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
  const std::string own_folder = cache_folder() + "/logs";
  std::error_code ignored;
  fs::create_directories(own_folder, ignored);
  remove_old_logs(own_folder);
  for (const std::string& folder : {own_folder, temporary_root()}) {
    std::string path = formatted("{}/{}-{}-XXXXXX.log", folder, stamp.data(), purpose);
    if (const int file = mkstemps(path.data(), 4); file >= 0 && close(file) == 0) return path;
  }
  throw Error(codes::cannot_write, "cannot write a log to `{}` or `{}`", own_folder, temporary_root())
      .help("set CUTAWAY_CACHE_DIR to a folder that you may write to");
}

Ending run_process(const Invocation& invocation) {
  constexpr double kPauseSeconds = 0.05;
  const std::string& log = invocation.log;
  Process process(invocation.words,
                  {invocation.output.empty() ? log : invocation.output, log, invocation.input, /*appends=*/true});
  bool was_stopped = false;
  while (!process.wait(kPauseSeconds)) {
    was_stopped = invocation.may_go_on && !invocation.may_go_on();
    if (was_stopped) process.kill();
  }
  return {process.wait().value(), was_stopped};
}

void require_whole_result(std::string_view printed, const Process::Ending& ending, const std::string& path) {
  if (ending.status != static_cast<int>(Blame::machine) || printed.ends_with("\n}\n")) return;
  throw Error(codes::cannot_write, "cannot write all of `{}`", path).help("free some disk space, or set TMPDIR");
}

std::string signal_name(int signal) {
  constexpr std::pair<int, const char*> kNames[] = {
      {SIGSEGV, "SEGV"}, {SIGKILL, "KILL"}, {SIGABRT, "ABRT"}, {SIGBUS, "BUS"},   {SIGILL, "ILL"},  {SIGFPE, "FPE"},
      {SIGTERM, "TERM"}, {SIGINT, "INT"},   {SIGHUP, "HUP"},   {SIGXCPU, "XCPU"}, {SIGPIPE, "PIPE"}};
  const auto* found = std::ranges::find(kNames, signal, &std::pair<int, const char*>::first);
  return found == std::end(kNames) ? formatted("signal {} ({})", signal, strsignal(signal))
                                   : formatted("SIG{} ({})", found->second, strsignal(signal));
}

Error with_log(Error error, const std::string& log) {
  std::deque<std::string> last;
  report::TextFile file(log);
  while (const std::optional<std::string_view> line = file.next_line()) {
    if (!line->empty()) last.emplace_back(*line);
    if (last.size() > kLinesQuoted) last.pop_front();
  }
  for (const std::string& line : last) error.primary().notes.push_back("log: " + report::shortened(line, 300));
  return std::move(error).note("the full log is {}", log);
}

std::string shell_words(const std::vector<std::string>& words) {
  std::vector<std::string> quoted;
  for (const std::string& word : words) {
    const auto is_safe = [](unsigned char c) { return std::isalnum(c) || std::strchr("_-=/.,:@+", c) != nullptr; };
    std::string text;
    if (word.find('\0') != std::string::npos) {
      throw Error(codes::invalid_model, "`{}` holds a NUL, which no command line can carry", word)
          .help("rename it, in `cutaway view`");
    }
    for (const char c : word) text += c == '\'' ? "'\\''" : std::string(1, c);
    quoted.push_back(!word.empty() && std::ranges::all_of(word, is_safe) ? word : "'" + text + "'");
  }
  return joined(quoted, " ");
}

std::string text_in(const std::string& path) {
  return access(path.c_str(), R_OK) == 0 ? report::TextFile(path).rest() : "";
}

}  // namespace cutaway
