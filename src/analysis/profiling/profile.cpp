#include "analysis/profiling/profile.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <unordered_map>
#include <utility>

#include "analysis/engine_report.h"
#include "analysis/workload.h"
#include "backends/cuda/tracing.h"
#include "base/codes.h"
#include "base/log.h"
#include "runtime/layer_times.h"
#include "runtime/layer_watcher.h"

namespace cutaway {
namespace {

using report::Report;

constexpr int kMostLayerRuns = 50;
constexpr int kTracedRuns = 20;
constexpr double kMostDistortion = 0.1;

// Tells the supervisor and Nsight which layer runs.
class Guide final : public LayerWatcher {
 public:
  Guide(const Description& description, const Report& report, Whereabouts& whereabouts)
      : report_(report), whereabouts_(whereabouts) {
    for (size_t index = 0; index < description.layers.size(); ++index) indices_[description.layers[index].step] = index;
    layer_watcher = this;
  }
  ~Guide() override { layer_watcher = nullptr; }

  // If it is set, each layer is waited for, and then this is called with its position.
  std::function<void(std::optional<size_t>)> after_each;

  void enter(const Step& step) override {
    static const std::string unplanned = "one that was planned during the run";
    const auto found = indices_.find(&step);
    current_ = found == indices_.end() ? std::nullopt : std::optional(found->second);
    const std::string& name = current_ ? report_.layers[*current_].name : unplanned;
    whereabouts_.enter_layer(name);
    cuda::push_range(name);
  }

  void leave(Stream& stream) override {
    if (after_each) stream.wait();
    cuda::pop_range();
    if (after_each) after_each(current_);
    if (stream.handle() != nullptr) whereabouts_.enter_layer("");  // Which layer a replay is in, nobody can tell.
  }

 private:
  const Report& report_;
  Whereabouts& whereabouts_;
  std::unordered_map<const Step*, size_t> indices_;
  std::optional<size_t> current_;
};

// A context's first run is never recorded, so its layers can be waited for one by one.
Context rehearse(const Workload& workload, Guide& guide, std::function<void(std::optional<size_t>)> after_each) {
  Context context = workload.engine.create_context();
  context.set_inputs(workload.inputs);
  guide.after_each = std::move(after_each);
  context.enqueue();
  guide.after_each = nullptr;
  context.wait();
  return context;
}

double milliseconds(uint64_t from_ns, uint64_t to_ns) { return (static_cast<double>(to_ns - from_ns)) / 1e6; }

// Kernels overlap, so one's time runs from the last end of another to its own end. For each of a run's `count` kernels,
// that time in every run.
std::vector<std::vector<double>> added_times(std::span<const cuda::TracedKernel> kernels, size_t count) {
  std::vector<std::vector<double>> added(count);
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (uint64_t now = 0; !kernels.empty(); kernels = kernels.subspan(count)) {
    std::ranges::sort(order, {}, [&](size_t i) { return kernels[i].end_ns; });
    now = std::max(now, std::ranges::min(kernels.first(count), {}, &cuda::TracedKernel::start_ns).start_ns);
    for (const size_t i : order) {
      const uint64_t end = std::max(now, kernels[i].end_ns);
      added[i].push_back(milliseconds(std::exchange(now, end), end));
    }
  }
  return added;
}

// Gives each layer its kernels, and returns the layers' times.
std::vector<double> trace_layers(const Workload& workload, Guide& guide, Report& report) {
  cuda::KernelTrace trace;
  std::vector<size_t> owners;
  std::vector<std::string> names;
  Context context = rehearse(workload, guide, [&](std::optional<size_t> layer) {
    for (const cuda::TracedKernel& kernel : trace.take()) {
      owners.push_back(layer.value_or(report.layers.size()));
      names.push_back(kernel.name);
    }
  });
  context.time(3);
  trace.take();
  for (int run = 0; run < kTracedRuns; ++run) context.enqueue();
  context.wait();
  const std::vector<cuda::TracedKernel> kernels = trace.take();

  const size_t count = owners.size();
  bool agrees = count > 0 && kernels.size() == count * kTracedRuns && std::ranges::max(owners) < report.layers.size();
  for (size_t i = 0; agrees && i < kernels.size(); ++i)
    agrees = kernels[i].name == names[i % count] && kernels[i].start_ns > 0;
  if (!agrees) {
    throw Error(codes::partial_report, "CUPTI saw {} kernels in {} runs, which are not the {} of one run in turn",
                kernels.size(), kTracedRuns, count);
  }

  std::vector<double> times(report.layers.size());
  const std::vector<std::vector<double>> added = added_times(kernels, count);
  const uint64_t origin = std::ranges::min(std::span(kernels).last(count), {}, &cuda::TracedKernel::start_ns).start_ns;
  for (size_t i = 0; i < count; ++i) {
    times[owners[i]] += median(added[i]);
    const cuda::TracedKernel& last = kernels[kernels.size() - count + i];
    report.layers[owners[i]].kernels.push_back(
        {last.name, milliseconds(origin, last.start_ns), milliseconds(last.start_ns, last.end_ns)});
  }
  return times;
}

void use_cupti(const Workload& workload, Guide& guide, Report& report) {
  std::vector<double> times;
  try {
    times = trace_layers(workload, guide, report);
  } catch (const Error& error) {
    guide.after_each = nullptr;
    return report.add_finding(Severity::note,
                              Error(error).note("so the layers are timed by events, and their kernels are not listed"));
  }
  const double sum = std::reduce(times.begin(), times.end());
  const double whole = report.total_ms().value();
  report.properties.emplace_back("traced run", formatted("{:.4g} ms", sum));
  // Tracing costs each kernel a little, which short kernels cannot bear.
  if (std::abs(sum - whole) > kMostDistortion * whole) {
    report.timed_by += ", since tracing with CUPTI changed the run by over 10%";
    return;
  }
  for (size_t layer = 0; layer < times.size(); ++layer) report.layers[layer].ms = times[layer];
  report.timed_by = "CUPTI";
  report.profile_iterations = kTracedRuns;
}

}  // namespace

Report profile_engine(const ProfileRequest& request, Whereabouts& whereabouts) {
  BuildOptions options = request.engine;
  options.progress = [&](const Progress& progress) { whereabouts.report(progress); };
  const Workload workload = open_workload(request.path, options, request.inputs, MissingInputs::make_up);
  const Engine& engine = workload.engine;
  const bool is_gpu = engine.device_name().starts_with("cuda");

  whereabouts.report({"running each layer"});
  Context planned = engine.create_context();
  planned.set_inputs(workload.inputs);
  const Description description = planned.describe();
  const Report outline = report_of(engine, description);
  Guide guide(description, outline, whereabouts);
  Context context = rehearse(workload, guide, [](std::optional<size_t>) {});

  // A GPU replays a recording, in which no layer reports.
  const auto report_timing = [&] { whereabouts.report({"timing whole runs"}); };
  report_timing();
  const Benchmark measured = benchmark(context, request.timing, report_timing);
  whereabouts.report({"timing the layers"});
  const int runs = std::min(static_cast<int>(measured.milliseconds.size()), kMostLayerRuns);
  const Description timed = context.profile(runs);

  Report report = report_of(engine, timed, request.with_source);
  report.kind = "profile";
  report.diagnostics.insert(report.diagnostics.end(), workload.notes.begin(), workload.notes.end());
  report.build_s = engine.build_seconds();
  report.set_samples(measured.milliseconds);
  report.throughput_qps = measured.runs_per_second;
  report.profile_iterations = runs;
  report.timed_by = is_gpu ? "events" : "the host's clock";
  if (!workload.made_up.empty()) report.properties.emplace_back("random inputs", joined(workload.made_up, ", "));

  whereabouts.report({"measuring the device"});
  BuildOptions device = engine.options();
  device.device = engine.device_name();
  device.use_cache = options.use_cache;
  layer_watcher = nullptr;
  report.ceilings = ceilings_of(device);

  // It comes last, since a process that CUPTI has traced stays a little slower.
  if (is_gpu && request.use_cupti) {
    whereabouts.report({"tracing the kernels, which --no-cupti leaves out"});
    Guide tracing_guide(timed, report, whereabouts);
    use_cupti(workload, tracing_guide, report);
  }
  whereabouts.report({"writing the report"});
  return report;
}

}  // namespace cutaway
