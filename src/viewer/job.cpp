#include "viewer/job.h"

#include "base/diagnostic.h"
#include "base/program.h"
#include "onnx/edit/draft.h"

namespace cutaway::viewer {
namespace {

constexpr int kLogLines = 12;

std::string last_lines(std::string_view text, int count) {
  text = text.substr(0, text.find_last_not_of('\n') + 1);
  size_t start = text.size();
  for (; count > 0 && start != std::string_view::npos && start > 0; --count) start = text.rfind('\n', start - 1);
  return std::string(start == std::string_view::npos || text.empty() ? text : text.substr(start + 1));
}

}  // namespace

Job::Job(std::string command, const Model& model, const std::vector<std::string>& options)
    : command_(std::move(command)) {
  edit::save_model(model, folder_ / "model.onnx");
  std::vector<std::string> words = {program_path(), command_, folder_ / "model.onnx", "--json", "-v"};
  words.insert(words.end(), options.begin(), options.end());
  process_.emplace(words, Process::Files{.output = folder_ / "output", .log = folder_ / "log"});
}

Job::State Job::poll() {
  const std::optional<Process::Ending> ending = state_ == State::running ? process_->wait(0) : std::nullopt;
  if (!ending) return state_;
  try {
    result_ = Json::parse(read_file(folder_ / "output").view(), "the run's output");
  } catch (const Error&) {
    ending_ = formatted("The run ended with {}.", *ending);
  }
  // `debug` fails when it finds a bad node, which is just what it was run for.
  const bool has_answer = ending->status == 0 || !result_["errors"].items().empty();
  return state_ = ending_.empty() && has_answer ? State::done : State::failed;
}

void Job::cancel() {
  if (state_ != State::running) return;
  process_->kill();
  state_ = State::cancelled;
}

Json Job::to_json() const {
  constexpr std::string_view kStates[] = {"running", "done", "failed", "cancelled"};
  const Bytes log = read_file(folder_ / "log");
  const std::string progress = last_lines(log.view(), 1);
  const Json& diagnostics = result_["diagnostics"];
  return Json::object({{"task", command()},
                       {"state", kStates[static_cast<int>(state_)]},
                       {"progress", progress.empty() ? "starting" : progress},
                       {"seconds", stopwatch_.seconds()},
                       {"diagnostics", diagnostics.is_null() ? Json::array() : diagnostics},
                       {"log", ending_.empty() ? "" : last_lines(log.view(), kLogLines) + "\n" + ending_}});
}

}  // namespace cutaway::viewer
