// The workspace's measurements. Each runs on a copy of the model as it stands, saved or not.
#include "report/json.h"
#include "viewer/workspace.h"

namespace cutaway::viewer {

Json Workspace::start(const Json& parameters) {
  const Document& document = document_at(parameters["document"]);
  const bool is_profile = parameters["task"].string() != "debug";
  std::vector<std::string> words;
  for (const std::string option : {"runtime", "device", "precision", "shapes"}) {
    const std::string value = parameters[option].string().value_or("");
    if (!value.empty() && (is_profile || option != "runtime")) words.push_back(formatted("--{}={}", option, value));
  }
  runs_[document.id] = {std::make_unique<Job>(is_profile ? "profile" : "debug", document.model(), words),
                        document.revision()};
  return job(parameters);
}

Json Workspace::job(const Json& parameters) {
  Document& document = document_at(parameters["document"]);
  const auto found = runs_.find(document.id);
  if (found == runs_.end()) return nullptr;
  Run& run = found->second;
  if (run.job->poll() == Job::State::done && !std::exchange(run.is_delivered, true)) {
    const Json& result = run.job->result();
    if (run.job->command() == "debug") {
      document.set_errors(result["errors"], report::diagnostics_from_json(result["diagnostics"]), run.revision);
    } else {
      document.set_report(report::report_from_json(result, "the profile"), run.revision);
      document.report_files.clear();
    }
  }
  return run.job->to_json();
}

Json Workspace::cancel(const Json& parameters) {
  const auto found = runs_.find(document_at(parameters["document"]).id);
  if (found != runs_.end()) found->second.job->cancel();
  return job(parameters);
}

}  // namespace cutaway::viewer
