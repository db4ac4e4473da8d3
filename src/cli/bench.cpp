#include <algorithm>

#include "analysis/benchmark.h"
#include "cli/common_options.h"
#include "cli/summary.h"
#include "report/json.h"

namespace cutaway::cli {
namespace {

constexpr int kMostRunsForLayers = 50;

Result bench(const Arguments& arguments) {
  const BenchmarkOptions options = read_timing_options(arguments);
  const Workload workload = open_workload(arguments.text("FILE"), read_engine_options(arguments),
                                          read_input_options(arguments), MissingInputs::make_up);
  const Engine& engine = workload.engine;
  require_precision(arguments, engine);
  Context context = engine.create_context();
  context.set_inputs(workload.inputs);
  const Benchmark measured = benchmark(context, options);
  if (arguments.has("--save-outputs")) write_outputs(arguments.text("--save-outputs"), context.outputs());

  const report::Statistics latency = report::statistics_of(measured.milliseconds);
  const int runs = static_cast<int>(measured.milliseconds.size());
  Summary summary(workload);
  summary.rows.push_back(
      {"latency", formatted("{} median  (min {}, mean {}, p99 {}; {})", readable_milliseconds(*latency.median),
                            readable_milliseconds(*latency.min), readable_milliseconds(*latency.mean),
                            readable_milliseconds(*latency.p99), counted(runs, "run"))});
  summary.rows.push_back({"throughput", formatted("{:.1f} runs a second", measured.runs_per_second)});
  summary.rows.push_back({"ready in", formatted("{:.2f} s", engine.build_seconds())});
  summary.rows.push_back({"peak memory", readable_bytes(engine.peak_memory_bytes())});
  summary.result.json.set("iterations", runs)
      .set("latency_ms", report::statistics_json(latency))
      .set("throughput_qps", measured.runs_per_second)
      .set("peak_memory_bytes", engine.peak_memory_bytes());
  if (!arguments.has("--layers")) return std::move(summary).finish();

  const std::vector<LayerInfo> layers = context.profile(std::min(runs, kMostRunsForLayers)).layers;
  summary.result.json.set("layers", Json::array(layers, layer_json));
  return std::move(summary).finish(layer_table(layers));
}

}  // namespace

Command bench_command() {
  const Options own = {
      {.name = "FILE", .help = "an ONNX model or an engine", .required = true},
      mark_option(),
      {"--layers", "", "also time each layer"},
      {"--save-outputs", "DIR", "write the last timed run's output_0.npy, output_1.npy, ... there"},
  };
  return {"bench", "measure latency and throughput", own + timing_options() + input_options() + engine_options(),
          bench};
}

}  // namespace cutaway::cli
