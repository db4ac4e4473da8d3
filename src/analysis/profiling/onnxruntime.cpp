#include "analysis/profiling/onnxruntime.h"

#include <algorithm>

#include "analysis/parse.h"
#include "analysis/profiling/onnxruntime_api.h"
#include "analysis/profiling/process.h"
#include "base/codes.h"
#include "base/log.h"
#include "base/thread_pool.h"

namespace cutaway {
namespace {

constexpr size_t kMostProfiledRuns = 20;

OrtSession::Options session_options(const BuildOptions& engine) {
  OrtSession::Options options{.tf32 = engine.precision == Precision::tf32,
                              .threads = engine.threads > 0 ? engine.threads : available_cores()};
  if (engine.device == "cuda" || engine.device.starts_with("cuda:")) {
    options.gpu = static_cast<int>(parse_integer(split(engine.device, ':').back()).value_or(0));
  } else if (engine.device != "cpu" && engine.device != "auto") {
    throw Error(codes::usage, "ONNX Runtime has no device `{}`", engine.device).help("use cpu, cuda or cuda:N");
  }
  if (engine.precision != Precision::fp32 && !(options.tf32 && options.gpu)) {
    throw Error(codes::usage, "ONNX Runtime runs a model in its own types, not in {}", engine.precision)
        .help("convert the model first, as with `cutaway edit MODEL --fp16 -o OUT`");
  }
  return options;
}

std::vector<double> time_runs(OrtSession& session, Whereabouts& whereabouts, int least_runs, double least_seconds) {
  std::vector<double> times;
  for (const Stopwatch whole; std::ssize(times) < least_runs || whole.seconds() < least_seconds;) {
    const Stopwatch one;
    session.run();
    times.push_back(1e3 * one.seconds());
    whereabouts.enter_layer("");
  }
  return times;
}

}  // namespace

report::Report profile_onnxruntime(const ProfileRequest& request, Whereabouts& whereabouts) {
  OrtSession::Options options = session_options(request.engine);
  const Model model = Model::load(request.path);
  Diagnostics notes;
  const NamedTensors inputs = inputs_for(model, request, notes);
  std::vector<std::string> outputs;
  for (const TensorFacts& output : model.facts().outputs) outputs.push_back(output.name);

  whereabouts.report({"loading the model into ONNX Runtime"});
  const Stopwatch loading;
  std::optional<OrtSession> session(std::in_place, request.path, options);
  const double build_seconds = loading.seconds();
  session->set_inputs(inputs, outputs);
  whereabouts.report({"timing whole runs"});
  time_runs(*session, whereabouts, 1, request.timing.warmup_seconds);
  const std::vector<double> times = time_runs(*session, whereabouts, request.timing.iterations, request.timing.seconds);

  // Profiling is fixed when a session is made, and slows it.
  whereabouts.report({"timing the layers"});
  const TemporaryFolder folder;
  options.profile_prefix = folder / "profile";
  session.emplace(request.path, options);
  session->set_inputs(inputs, outputs);
  time_runs(*session, whereabouts, 1 + static_cast<int>(std::min(times.size(), kMostProfiledRuns)), 0);
  const std::string trace = session->end_profiling();
  session.reset();

  report::Report report =
      read_onnxruntime_profile(Json::parse(text_in(trace), "ONNX Runtime's profile"), model).value();
  report.kind = "profile";
  report.runtime_version = OrtSession::version();
  report.device = options.gpu ? formatted("cuda:{}", *options.gpu) : "cpu";
  report.precision = to_string(request.engine.precision);
  report.properties = {{"library", OrtSession::library_path()}, {"threads", std::to_string(options.threads)}};
  report.build_s = build_seconds;
  report.set_samples(times);
  report.throughput_qps = 1e3 / *report.compute.mean;
  report.inputs.clear();
  for (const auto& [name, tensor] : inputs)
    report.inputs.push_back({name, tensor.dtype(), report::shape_of(tensor.shape())});
  report.diagnostics.insert(report.diagnostics.begin(), notes.begin(), notes.end());

  whereabouts.report({"measuring the device"});
  BuildOptions device = request.engine;
  device.device = report.device;
  report.ceilings = ceilings_of(device);
  return report;
}

}  // namespace cutaway
