#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "base/json.h"
#include "engine/options.h"

// Measuring in a process of its own, so that a crash or a hang is reported, and does not end the caller.
namespace cutaway {

// Where a worker is, in a file that its supervisor maps too. Writing takes no system call, and outlasts any crash.
class Whereabouts {
 public:
  explicit Whereabouts(const std::string& path = "");  // With no path, nobody reads it.

  void report(const Progress& progress);
  void enter_layer(std::string_view name);  // An empty name is no layer.

  std::string phase() const;
  Progress counts() const;
  std::string layer() const;
  uint64_t beats() const;  // It rises with every report.

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

struct Supervision {
  double timeout_seconds = 0;  // Without a sign of life. 0 is no limit.
  std::function<void(const Progress&)> progress;
  std::string log;
};

// Runs `cutaway WORDS --whereabouts FILE --json -v`, and returns what it prints. Throws worker-died.
Json run_worker(std::vector<std::string> words, const Supervision& supervision);

// For the worker to call first. It will end with its supervisor, and before it if memory runs out.
void become_worker();

}  // namespace cutaway
