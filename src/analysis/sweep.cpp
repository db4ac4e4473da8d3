#include "analysis/sweep.h"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/codes.h"
#include "base/files.h"
#include "base/hash.h"
#include "report/csv.h"

namespace cutaway {
namespace {

constexpr std::string_view kFormat = "cutaway.sweep";
constexpr int kVersion = 1;

std::vector<Json> read_rows(const std::string& path) {
  if (path.empty() || access(path.c_str(), F_OK) != 0) return {};
  const Bytes content = read_file(path);
  const bool may_be_ours = content.view().find(kFormat) != std::string_view::npos;
  const Json table = may_be_ours ? Json::parse(content.view(), path) : Json();
  if (content.size > 0 && table["format"].string() != kFormat) {
    throw Error(codes::wrong_file_kind, "`{}` is not a sweep's table, and would be overwritten", path)
        .help("give -o another path");
  }
  if (table["version"].integer().value_or(0) > kVersion) {
    throw Error(codes::newer_format, "`{}` was written by a later release", path)
        .help("upgrade, or give -o another path");
  }
  return table["rows"].items();
}

void write_rows(const std::string& path, const std::vector<Json>& rows) {
  if (path.empty()) return;
  write_file(path, {Json::object({{"format", kFormat}, {"version", kVersion}, {"rows", rows}}).dump(1), "\n"});
}

// Null for a file that cannot be read. Its cell then says why.
Json digest_of(const std::string& model) {
  try {
    return digest(read_file(model).view());
  } catch (const Error&) {
    return {};
  }
}

Json blank_row(const SweepCell& cell, const Json& model_digest) {
  return Json::object({{"model", cell.model},
                       {"shapes", cell.shapes},
                       {"precision", cell.precision},
                       {"options", cell.options},
                       {"model_digest", model_digest},
                       {"status", "pending"}});
}

void fill_row(Json& row, const Json& report) {
  row.set("status", report["latency_ms"].is_null() ? "failed" : "ok");
  for (const char* field : {"host", "device", "device_description", "inputs", "iterations", "latency_ms",
                            "throughput_qps", "build_s", "peak_memory_bytes", "diagnostics"}) {
    row.set(field, report[field]);
  }
}

std::string cell(const Json& value) { return value.is_null() ? "" : value.string().value_or(value.dump()); }

}  // namespace

std::vector<Json> sweep(const SweepRequest& request) {
  std::vector<Json> rows = read_rows(request.table);
  std::map<std::string, Json> digests;
  std::vector<size_t> own_rows;
  std::vector<size_t> pending_rows;
  std::vector<SweepCell> pending;
  for (const SweepCell& cell : request.cells) {
    if (!digests.contains(cell.model)) digests[cell.model] = digest_of(cell.model);
    const Json blank = blank_row(cell, digests[cell.model]);
    const auto agrees = [&](const Json& row, const char* field) { return row[field].dump() == blank[field].dump(); };
    const size_t at =
        std::ranges::find_if(rows, [&](const Json& row) { return agrees(row, "model") && agrees(row, "options"); }) -
        rows.begin();
    if (std::ranges::count(own_rows, at) > 0) continue;
    own_rows.push_back(at);
    if (at == rows.size()) rows.push_back(blank);
    if (rows[at]["status"].string() == "ok" && agrees(rows[at], "model_digest")) continue;
    rows[at] = blank;
    pending_rows.push_back(at);
    pending.push_back(cell);
  }
  write_rows(request.table, rows);

  Progress progress{"sweeping", static_cast<int>(own_rows.size() - pending.size()), static_cast<int>(own_rows.size())};
  const auto tick = [&] {
    if (request.progress) request.progress(progress);
  };
  const auto record = [&](size_t index, const Json& report) {
    fill_row(rows[pending_rows[index]], report);
    write_rows(request.table, rows);
    ++progress.done;
  };
  if (request.ray_address.empty()) {
    run_cells_here(pending, request.timeout, record, tick);
  } else if (!pending.empty()) {
    run_cells_on_ray(pending, request.timeout, record, tick, request.ray_address);
  }

  std::vector<Json> own;
  for (const size_t at : own_rows) own.push_back(rows[at]);
  return own;
}

std::string sweep_csv(const std::vector<Json>& rows) {
  std::string text =
      "model,shapes,precision,status,host,device,device_description,throughput_qps,build_s,"
      "peak_memory_bytes,min_ms,median_ms,mean_ms,p99_ms,error\n";
  for (const Json& row : rows) {
    std::vector<std::string> cells;
    for (const char* field : {"model", "shapes", "precision", "status", "host", "device", "device_description",
                              "throughput_qps", "build_s", "peak_memory_bytes"}) {
      cells.push_back(cell(row[field]));
    }
    for (const char* field : {"min", "median", "mean", "p99"}) cells.push_back(cell(row["latency_ms"][field]));
    cells.push_back(cell(error_of(row)));
    text += report::csv_line(cells);
  }
  return text;
}

std::string error_of(const Json& row) {
  for (const Json& found : row["diagnostics"].items()) {
    if (found["severity"].string() != "error") continue;
    return formatted("{}: {}", found["code"].string().value_or(""), found["message"].string().value_or(""));
  }
  return "";
}

}  // namespace cutaway
