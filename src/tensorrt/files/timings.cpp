#include "base/codes.h"
#include "tensorrt/files/files.h"

namespace cutaway::tensorrt {

using namespace report;

namespace {

void note_unread(Report& report, size_t records, std::string_view field) {
  if (records == 0) return;
  report.add_finding(Severity::warning,
                     Error(codes::partial_report, "records without `{}` are left out: {}", field, records)
                         .help("export the file again"));
}

}  // namespace

std::optional<Report> read_profile(const Json& json) {
  const std::vector<Json>& rows = json.items();
  if (rows.empty() || (!rows[0]["count"].integer() && !rows[0]["averageMs"].number())) return std::nullopt;
  Report report{
      .kind = "tensorrt-profile", .profile_iterations = rows[0]["count"].integer(), .timed_by = "TensorRT's profiler"};
  for (const Json& row : rows) {
    if (!row["name"].string()) continue;
    Layer& layer = report.layers.emplace_back(Layer{.name = *row["name"].string(), .ms = row["averageMs"].number()});
    if (row["medianMs"].number()) layer.properties.emplace_back("medianMs", row["medianMs"].dump());
  }
  note_unread(report, rows.size() - report.layers.size() - (report.profile_iterations && !rows[0]["name"].string()),
              "name");
  return report;
}

std::optional<Report> read_times(const Json& json) {
  if (json.items().empty() || !json.items()[0]["startComputeMs"].number()) return std::nullopt;
  // The stamps have only six digits, so the durations are used.
  std::vector<double> compute;
  std::vector<double> latency;
  for (const Json& row : json.items()) {
    if (!row["computeMs"].number()) continue;
    compute.push_back(*row["computeMs"].number());
    latency.push_back(row["latencyMs"].number().value_or(compute.back()));
  }
  Report report{.kind = "tensorrt-times"};
  report.set_samples(compute);
  report.latency = statistics_of(latency);
  note_unread(report, json.items().size() - compute.size(), "computeMs");
  return report;
}

}  // namespace cutaway::tensorrt
