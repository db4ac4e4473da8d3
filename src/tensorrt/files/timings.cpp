#include "base/codes.h"
#include "report/loose_json.h"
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
  if (rows.empty() || (!loose_integer(rows[0]["count"]) && !loose_number(rows[0]["averageMs"]))) return std::nullopt;
  Report report{.kind = "tensorrt-profile",
                .profile_iterations = loose_integer(rows[0]["count"]),
                .timed_by = "TensorRT's profiler"};
  for (const Json& row : rows) {
    if (!row["name"].string()) continue;
    Layer& layer =
        report.layers.emplace_back(Layer{.name = *row["name"].string(), .ms = loose_number(row["averageMs"])});
    if (const auto median = loose_number(row["medianMs"]))
      layer.properties.emplace_back("medianMs", Json(*median).dump());
  }
  note_unread(report, rows.size() - report.layers.size() - (report.profile_iterations && !rows[0]["name"].string()),
              "name");
  return report;
}

std::optional<Report> read_times(const Json& json) {
  if (json.items().empty() || !loose_number(json.items()[0]["startComputeMs"])) return std::nullopt;
  // The stamps have only six digits, so the durations are used.
  std::vector<double> compute;
  std::vector<double> latency;
  for (const Json& row : json.items()) {
    if (!loose_number(row["computeMs"])) continue;
    compute.push_back(*loose_number(row["computeMs"]));
    latency.push_back(loose_number(row["latencyMs"]).value_or(compute.back()));
  }
  Report report{.kind = "tensorrt-times"};
  report.set_samples(compute);
  report.latency = statistics_of(latency);
  note_unread(report, json.items().size() - compute.size(), "computeMs");
  return report;
}

}  // namespace cutaway::tensorrt
