#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace cutaway {

// A folder that only this user can read. It goes, with all that it holds, when this does.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

// Another program, which is killed if it still runs when this goes.
class Process {
 public:
  struct Files {
    std::string output = "/dev/null";
    std::string log = "/dev/null";  // Standard error. It may be the same path as `output`.
    std::string input = "/dev/null";
    bool appends = false;  // To the log, which is otherwise emptied first.
  };

  struct Ending {
    int status = 0;
    int signal = 0;  // Not zero if one ended it.
    size_t peak_bytes = 0;
  };

  // The first word is a path, or a name on PATH. Throws missing-library if it cannot be started.
  Process(const std::vector<std::string>& words, const Files& files);
  ~Process() { kill(); }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  std::optional<Ending> wait(double seconds = std::numeric_limits<double>::infinity());  // Empty if it still runs.
  void kill();
  int id() const { return id_; }

 private:
  int id_ = 0;
  std::optional<Ending> ending_;
};

std::string to_string(const Process::Ending& ending);  // "exit status 1", "signal 9 (Killed)"

}  // namespace cutaway
