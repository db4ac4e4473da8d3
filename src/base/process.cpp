#include "base/process.h"

#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/codes.h"
#include "base/environment.h"
#include "base/log.h"

namespace cutaway {

TemporaryFolder::TemporaryFolder() {
  const std::string parent = temporary_root();
  path_ = parent + "/cutaway-XXXXXX";
  if (mkdtemp(path_.data()) != nullptr) return;
  throw Error(codes::cannot_write, "cannot make a folder in `{}`: {}", parent, std::strerror(errno))
      .help("set TMPDIR to a folder that you may write to");
}

TemporaryFolder::~TemporaryFolder() {
  constexpr int kOpenFolders = 16;
  const auto remove_one = [](const char* path, const struct stat*, int, FTW*) { return std::remove(path); };
  nftw(path_.c_str(), remove_one, kOpenFolders, FTW_DEPTH | FTW_PHYS);
}

Process::Process(const std::vector<std::string>& words, const Files& files) {
  std::vector<char*> arguments;
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  constexpr int kWrite = O_WRONLY | O_CREAT | O_TRUNC;
  const int log_mode = files.appends ? O_WRONLY | O_CREAT | O_APPEND : kWrite;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, files.input.c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, files.output.c_str(),
                                   files.output == files.log ? log_mode : kWrite, 0666);
  if (files.log == files.output) {
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, files.log.c_str(), log_mode, 0666);
  }
  const int fault = posix_spawnp(&id_, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (fault == 0) return;
  throw Error(codes::missing_library, "cannot start `{}`: {}", words.front(), std::strerror(fault))
      .help("check that it is installed, and on PATH");
}

std::optional<Process::Ending> Process::wait(double seconds) {
  constexpr useconds_t kPause = 2000;
  for (const Stopwatch watch; !ending_; usleep(kPause)) {
    int status = 0;
    // It is also gone where the host program ignores SIGCHLD, and so keeps no status.
    if (rusage usage{}; wait4(id_, &status, WNOHANG, &usage) != 0) {
      ending_ = WIFSIGNALED(status) ? Ending{.signal = WTERMSIG(status)} : Ending{WEXITSTATUS(status)};
      ending_->peak_bytes = static_cast<size_t>(usage.ru_maxrss) * 1024;
      break;
    }
    if (watch.seconds() >= seconds) break;
  }
  return ending_;
}

void Process::kill() {
  if (wait(0)) return;
  ::kill(id_, SIGKILL);
  wait();
}

std::string to_string(const Process::Ending& ending) {
  if (ending.signal == 0) return formatted("exit status {}", ending.status);
  return formatted("signal {} ({})", ending.signal, strsignal(ending.signal));
}

}  // namespace cutaway
