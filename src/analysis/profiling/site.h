#pragma once

#include <string>

#include "analysis/profiling/process.h"
#include "analysis/profiling/worker.h"

namespace cutaway {

struct Remote {
  std::string host;         // As ssh takes it. Empty for this machine.
  std::string ssh = "ssh";  // A shell command, which may have options.
};

// A machine that runs scripts: this one, or another by way of ssh. It needs only `sh` and `tar`.
class Site {
 public:
  Site(Remote remote, Supervision supervision);

  std::string name() const { return remote_.host.empty() ? "this machine" : remote_.host; }
  const std::string& log() const { return supervision_.log; }

  // Runs the script among the files of `folder`, or their copies. What it writes into `out/` is then in that folder,
  // and what it prints is in the log. Throws remote-failure, or worker-died if it hangs.
  Ending run(const std::string& script, const TemporaryFolder& folder, std::string_view phase) const;

  std::string ask(const std::string& script) const;  // What it prints.

 private:
  Ending supervise(Invocation invocation, std::string_view phase) const;
  void tar(const std::vector<std::string>& words) const;

  Remote remote_;
  Supervision supervision_;
};

// Puts a model, with its external data, or an engine into the folder, and returns its name there.
std::string stage_subject(const std::string& path, const TemporaryFolder& folder);

// The shell words that start Cutaway at the site. This very program is copied there once, if it can run there.
std::string cutaway_at(const Site& site);

}  // namespace cutaway
