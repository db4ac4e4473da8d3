#include "analysis/profiling/profile.h"

#include <unistd.h>

#include <algorithm>

#include "analysis/open_report.h"
#include "analysis/profiling/onnxruntime.h"
#include "analysis/profiling/tensorrt.h"
#include "base/codes.h"
#include "base/log.h"
#include "base/render.h"
#include "cli/common_options.h"
#include "cli/report_options.h"
#include "onnx/import.h"
#include "report/json.h"

namespace cutaway::cli {
namespace {

using report::Report;
using Words = std::vector<std::string>;

constexpr double kDefaultTimeout = 600;
constexpr BenchmarkOptions kTiming{.seconds = 1};

// Those that the worker needs too.
Options measuring_options() {
  const Options own = {
      {"--runtime", "RUNTIME", "cutaway (the default), onnxruntime or trtexec"},
      {"--no-cupti", "", "on a GPU, time the layers by events only"},
  };
  return own + timing_options(kTiming) + input_options() + engine_options();
}

Option file_option() { return {.name = "FILE", .help = "an ONNX model or an engine", .required = true}; }

ProfileRequest read_request(const Arguments& arguments) {
  return {arguments.text("FILE"),        read_engine_options(arguments),
          read_input_options(arguments), read_timing_options(arguments, kTiming),
          arguments.has("--source"),     !arguments.has("--no-cupti")};
}

// The options as they were given. With a folder, the files that they name are put there.
Words words_for(const Arguments& arguments, const Options& options, const TemporaryFolder* folder) {
  Words words;
  for (const Option& option : options) {
    for (std::string value : arguments.texts(option.name)) {
      if (folder != nullptr && (option.name.starts_with("--input") || option.name == "--plugin")) {
        const size_t start = option.name == "--input" && access(value.c_str(), F_OK) != 0 ? value.find('=') + 1 : 0;
        const std::string name = formatted("./given-{}", words.size());
        link_into(*folder, name, value.substr(start));
        value.replace(start, value.size(), name);
      }
      words.push_back(option.name);
      if (!option.value.empty()) words.push_back(value);
    }
  }
  return words;
}

Options worker_options() { return measuring_options() + Options{{"--source", "", ""}}; }

// Every command takes --plugin without declaring it.
Options forwarded_options() { return worker_options() + Options{{"--plugin", "FILE", ""}}; }

Report report_in(const Json& result, const std::string& log) {
  if (report::is_report(result)) return report::report_from_json(result, "the worker's report");
  Error error(report::diagnostics_from_json(result["diagnostics"]));
  if (const std::optional<std::string> layer = result["layer"].string())
    error.primary().notes.push_back(formatted("in layer `{}`", *layer));
  throw std::move(error).note("the full log is {}", log);
}

Report profile_here(const Arguments& arguments, const Supervision& supervision) {
  Words words = words_for(arguments, forwarded_options(), nullptr);
  words.insert(words.begin(), "profile-worker");
  words.insert(words.end(), {"--", arguments.text("FILE")});
  return report_in(run_worker(words, supervision), supervision.log);
}

// The Cutaway there supervises its own worker.
Report profile_there(const Arguments& arguments, const Site& site) {
  const TemporaryFolder folder;
  Words words = words_for(arguments, forwarded_options() + Options{{"--timeout", "SECONDS", ""}}, &folder);
  words.insert(words.begin(), {"profile", stage_subject(arguments.text("FILE"), folder), "--json", "-v"});
  const Ending ending =
      site.run(formatted("{} {} >out/result", cutaway_at(site), shell_words(words)), folder, "profiling");
  const std::string result = text_in(folder / "out/result");
  if (result.empty()) {
    const std::string how = ending.signal != 0 ? "was ended by " + signal_name(ending.signal)
                                               : formatted("ended with status {}", ending.status);
    throw with_log(Error(codes::remote_failure, "Cutaway on {} {}", site.name(), how)
                       .help("it needs Linux with glibc 2.28 or later"),
                   site.log());
  }
  Report report = report_in(Json::parse(result, "the remote report"), site.log());
  report.model = arguments.text("FILE");
  std::erase_if(report.properties, [](const auto& property) { return property.first == "log"; });
  report.properties.emplace_back("host", site.name());
  return report;
}

// Another runtime may know an operator that we do not, which a check only warns of.
void check_model(const ProfileRequest& request) {
  if (kind_of_file(request.path) != FileKind::model) return;
  Diagnostics found =
      import_model(Model::load(request.path), {.purpose = Purpose::check, .shapes = request.engine.shapes}).diagnostics;
  std::erase_if(found,
                [](const Diagnostic& diagnostic) { return diagnostic.code.name == codes::nodes_out_of_order.name; });
  if (has_errors(found)) throw Error(found);
}

Report measure(const Arguments& arguments) {
  const std::string runtime = arguments.text("--runtime", "cutaway");
  if (runtime != "cutaway" && runtime != "onnxruntime" && runtime != "trtexec") {
    throw Error(codes::usage, "`{}` is not a valid value for --runtime", runtime)
        .help("give cutaway, onnxruntime or trtexec");
  }
  if (arguments.has("--trtexec-flag") && runtime != "trtexec")
    throw Error(codes::usage, "--trtexec-flag needs `--runtime trtexec`");
  const ProfileRequest request = read_request(arguments);
  check_model(request);

  // TensorRT can build in silence for half an hour, and a remote Cutaway keeps its own watch.
  const Remote remote{arguments.text("--remote"), arguments.text("--ssh", "ssh")};
  Supervision supervision{arguments.real("--timeout", runtime == "trtexec" ? 0 : kDefaultTimeout), arguments.progress,
                          new_log("profile")};
  log_detail("the log is {}", supervision.log);
  if (runtime == "trtexec")
    return profile_tensorrt(request, arguments.texts("--trtexec-flag"), Site(remote, supervision));
  Report report = remote.host.empty()
                      ? profile_here(arguments, supervision)
                      : profile_there(arguments, Site(remote, {0, supervision.progress, supervision.log}));
  report.properties.emplace_back("log", supervision.log);
  return report;
}

Result profile(const Arguments& arguments) {
  check_report_options(arguments);
  const Report report = measure(arguments);
  if (has_errors(report.diagnostics)) throw Error(report.diagnostics);
  return present(report, arguments);
}

Result work(const Arguments& arguments) {
  become_worker();
  Whereabouts whereabouts(arguments.text("--whereabouts"));
  const ProfileRequest request = read_request(arguments);
  try {
    const Report report =
        (arguments.text("--runtime") == "onnxruntime" ? profile_onnxruntime : profile_engine)(request, whereabouts);
    if (arguments.has("--precision") && report.precision != arguments.text("--precision")) {
      throw Error(codes::usage, "the engine was built for {}, not {}", report.precision, arguments.text("--precision"))
          .help("leave --precision out, or give the ONNX model in place of the engine");
    }
    return {.json = report::to_json(report)};
  } catch (const std::exception&) {
    log_detail("{}", render(caught_diagnostics()));
    throw;
  }
}

}  // namespace

Command profile_command() {
  const Options own = {
      file_option(),
      {"--remote", "USER@HOST", "measure on that machine, over ssh"},
      {"--ssh", "COMMAND", "how to start ssh, as in 'ssh -p 2222' (default: ssh)"},
      {.name = "--trtexec-flag",
       .value = "FLAG",
       .help = "pass it on to trtexec: --trtexec-flag=--useDLACore=0",
       .repeats = true},
      {"--timeout", "SECONDS", "end a worker that is silent this long (default: 600, and never for trtexec)"},
  };
  return {"profile", "time a model by layer and by ONNX node", own + report_options() + measuring_options(), profile};
}

Command profile_worker_command() {
  return {"profile-worker", "", Options{file_option(), {"--whereabouts", "FILE", ""}} + worker_options(), work};
}

}  // namespace cutaway::cli
