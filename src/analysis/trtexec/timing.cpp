#include "analysis/trtexec/timing.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <thread>

#include "analysis/parse.h"
#include "analysis/trtexec/console.h"
#include "base/codes.h"
#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "report/report.h"
#include "runtime/device.h"

namespace cutaway::trtexec {
namespace {

// In milliseconds since inference began.
struct Query {
  double enqueue_start = 0;
  double enqueue = 0;
  double start = 0;
  double upload = 0;
  double compute = 0;
  double download = 0;

  double latency() const { return upload + compute + download; }
};

struct Schedule {
  size_t iterations;
  double duration_ms;  // Negative: for ever.
  double warm_up_ms;
  double sleep_ms;
  double idle_ms;
  bool transfers;
};

struct Trace {
  std::vector<Query> queries;
  size_t warm_ups = 0;
};

void pause(double milliseconds) {
  std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(milliseconds));
}

// Queries are queued a few at a time, so that a GPU does not wait for the host.
std::vector<Query> run_batch(Context& context, const std::vector<Tensor>& inputs, bool transfers, int count,
                             const Stopwatch& clock) {
  std::vector<Query> queries(count);
  const int phases = transfers ? 3 : 1;
  double now = 1e3 * clock.seconds();
  const std::vector<double> times = context.stream().time_each(count * phases, [&](int i) {
    if (transfers && i % 3 == 0) return context.set_inputs(inputs);
    if (transfers && i % 3 == 2) return void(context.outputs());
    Query& query = queries[i / phases];
    query.enqueue_start = 1e3 * clock.seconds();
    context.enqueue();
    query.enqueue = 1e3 * clock.seconds() - query.enqueue_start;
  });
  context.wait();
  const double* time = times.data();
  for (Query& query : queries) {
    query.start = now;
    if (transfers) query.upload = *time++;
    query.compute = *time++;
    if (transfers) query.download = *time++;
    now += query.latency();
  }
  return queries;
}

Trace run_stream(const Engine& engine, const std::vector<Tensor>& inputs, const Schedule& schedule,
                 const Stopwatch& clock) {
  Context context = engine.create_context();
  context.set_inputs(inputs);
  pause(schedule.sleep_ms);
  Trace trace;
  int batch = 1;
  const auto is_done = [&] {
    return schedule.duration_ms >= 0 && trace.queries.size() >= schedule.iterations &&
           1e3 * clock.seconds() - trace.queries.front().start >= schedule.duration_ms;
  };
  while (!is_done()) {
    const std::vector<Query> queries = run_batch(context, inputs, schedule.transfers, batch, clock);
    for (const Query& query : queries) {
      if (query.start < schedule.sleep_ms + schedule.warm_up_ms || schedule.duration_ms < 0) {
        ++trace.warm_ups;
      } else if (schedule.duration_ms > 0 || trace.queries.size() < schedule.iterations) {
        trace.queries.push_back(query);
      }
    }
    if (schedule.idle_ms > 0) {
      pause(schedule.idle_ms);
    } else {
      batch = static_cast<int>(std::clamp(5 / (queries.back().latency() + 1e-3), 1.0, 64.0));
    }
  }
  return trace;
}

std::vector<double> read_percentiles(const Flags& flags) {
  std::vector<double> percentiles;
  for (const std::string& text :
       flags.has("percentile") ? flags.list("percentile") : std::vector<std::string>{"90", "95", "99"}) {
    percentiles.push_back(parse_real(text).value_or(-1));
    if (percentiles.back() < 0 || percentiles.back() > 100)
      throw Error(codes::usage, "Invalid percentile `{}`", text).help("give numbers from 0 to 100");
  }
  return percentiles;
}

template <class Field>
std::vector<double> column(const std::vector<Query>& queries, Field field) {
  std::vector<double> values;
  for (const Query& query : queries) values.push_back(std::invoke(field, query));
  return values;
}

std::string statistics_line(std::vector<double> values, const std::vector<double>& percentiles) {
  const report::Statistics s = report::statistics_of(values);
  std::string text =
      formatted("min = {:g} ms, max = {:g} ms, mean = {:g} ms, median = {:g} ms", *s.min, *s.max, *s.mean, *s.median);
  std::ranges::sort(values);
  for (const double percent : percentiles) {
    const auto above =
        static_cast<int64_t>((1 - static_cast<float>(percent) / 100) * static_cast<float>(values.size()));
    text += formatted(", percentile({:g}%) = {:g} ms", percent,
                      values[std::max<int64_t>(std::ssize(values) - 1 - above, 0)]);
  }
  return text;
}

void print_groups(const std::vector<Query>& queries, size_t size) {
  constexpr size_t kShownAtEachEnd = 200;
  inform("\n=== Trace details ===\nTrace averages of {} runs:", size);
  const size_t groups = queries.size() / size;
  for (size_t group = 0; group < groups; ++group) {
    if (group == kShownAtEachEnd && groups > 2 * kShownAtEachEnd) {
      inform("... Omitting {} lines", groups - 2 * kShownAtEachEnd);
      group = groups - kShownAtEachEnd;
    }
    const std::vector<Query> part(&queries[group * size], &queries[group * size] + size);
    const auto mean = [&](auto field) { return *report::statistics_of(column(part, field)).mean; };
    inform("Average on {} runs - GPU latency: {:g} ms - Host latency: {:g} ms (enqueue {:g} ms)", size,
           mean(&Query::compute), mean(&Query::latency), mean(&Query::enqueue));
  }
}

void print_summary(const std::vector<Query>& queries, double wall_ms, const std::vector<double>& percentiles) {
  const auto line = [&](auto field) { return statistics_line(column(queries, field), percentiles); };
  const std::vector<double> compute = column(queries, &Query::compute);
  const double mean = *report::statistics_of(compute).mean;
  const auto count = static_cast<double>(queries.size());
  inform("\n=== Performance summary ===\nThroughput: {:g} qps", 1e3 * count / wall_ms);
  inform("Latency: {}\nEnqueue Time: {}\nH2D Latency: {}", line(&Query::latency), line(&Query::enqueue),
         line(&Query::upload));
  inform("GPU Compute Time: {}\nD2H Latency: {}", line(&Query::compute), line(&Query::download));
  inform("Total Host Walltime: {:g} s\nTotal GPU Compute Time: {:g} s", wall_ms / 1e3, mean * count / 1e3);
  double variance = 0;
  for (const double time : compute) variance += (time - mean) * (time - mean) / count;
  if (const double percent = 100 * std::sqrt(variance) / mean; percent > 2.5) {
    warn("* GPU compute time is unstable, with coefficient of variance = {:g}%.", percent);
  }
}

void export_times(const std::vector<Query>& queries, const std::string& path) {
  std::vector<std::string> rows;
  for (const Query& q : queries) {
    const double computing = q.start + q.upload;
    const double downloading = computing + q.compute;
    rows.push_back(Json::object({{"startEnqMs", q.enqueue_start},
                                 {"endEnqMs", q.enqueue_start + q.enqueue},
                                 {"startH2dMs", q.start},
                                 {"endH2dMs", computing},
                                 {"startComputeMs", computing},
                                 {"endComputeMs", downloading},
                                 {"startD2hMs", downloading},
                                 {"endD2hMs", downloading + q.download},
                                 {"h2dMs", q.upload},
                                 {"computeMs", q.compute},
                                 {"d2hMs", q.download},
                                 {"latencyMs", q.latency()}})
                       .dump());
  }
  write_file(path, {"[\n  ", joined(rows, "\n, "), "\n]\n"});
}

}  // namespace

void time_inference(const Flags& flags, const Engine& engine, const std::vector<Tensor>& inputs) {
  const Schedule schedule{std::max<size_t>(static_cast<size_t>(flags.number("iterations", 10)), 1),
                          1e3 * flags.number("duration", 3, -1),
                          flags.number("warmUp", 200),
                          flags.number("sleepTime", 0),
                          flags.number("idleTime", 0),
                          !flags.has("noDataTransfers") && engine.device_name() != "cpu"};
  const auto streams = static_cast<int>(flags.number(flags.has("streams") ? "streams" : "infStreams", 1, 1, 64));
  const auto group_size = static_cast<size_t>(flags.number("avgRuns", 10, 1));
  const std::vector<double> percentiles = read_percentiles(flags);

  inform("Starting inference");
  const Stopwatch clock;
  std::vector<std::future<Trace>> running;
  for (int stream = 0; stream < streams; ++stream) {
    running.push_back(std::async(std::launch::async, [&] { return run_stream(engine, inputs, schedule, clock); }));
  }
  Trace all;
  for (std::future<Trace>& each : running) {
    const Trace trace = each.get();
    all.queries.insert(all.queries.end(), trace.queries.begin(), trace.queries.end());
    all.warm_ups += trace.warm_ups;
  }
  std::ranges::sort(all.queries, {}, &Query::start);
  const double wall_ms = std::ranges::max(column(all.queries, [](const Query& q) { return q.start + q.latency(); })) -
                         all.queries.front().start;

  inform("Warmup completed {} queries over {:g} ms", all.warm_ups, schedule.warm_up_ms);
  inform("Timing trace has {} queries over {:g} s", all.queries.size(), wall_ms / 1e3);
  print_groups(all.queries, group_size);
  print_summary(all.queries, wall_ms, percentiles);
  if (streams > 1) warn("* Several streams run at once, so latencies include waiting. Go by the throughput.");
  if (flags.has("exportTimes")) export_times(all.queries, flags.path("exportTimes"));
}

}  // namespace cutaway::trtexec
