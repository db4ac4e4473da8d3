#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "base/log.h"
#include "base/process.h"
#include "onnx/model.h"

namespace cutaway::viewer {

// One `cutaway` command on a copy of a model. It has a process of its own, so that the page outlives a crash and can
// stop a run.
class Job {
 public:
  enum class State : uint8_t { running, done, failed, cancelled };

  Job(std::string command, const Model& model, const std::vector<std::string>& options);

  State poll();
  void cancel();

  const std::string& command() const { return command_; }
  const Json& result() const { return result_; }  // What it printed, once it has ended.
  Json to_json() const;

 private:
  std::string command_;
  TemporaryFolder folder_;
  std::optional<Process> process_;
  State state_ = State::running;
  Stopwatch stopwatch_;
  Json result_;
  std::string ending_;  // How it died, if it could not say so itself.
};

}  // namespace cutaway::viewer
