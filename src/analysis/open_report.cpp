#include "analysis/open_report.h"

#include <algorithm>
#include <filesystem>

#include "analysis/engine_report.h"
#include "analysis/profiling/onnxruntime.h"
#include "analysis/profiling/tensorrt.h"
#include "analysis/workload.h"
#include "base/codes.h"
#include "report/json.h"
#include "report/loose_json.h"
#include "report/scan.h"
#include "tensorrt/files/files.h"

namespace cutaway {
namespace {

using report::Report;

FileKind kind_of(const report::TextFile& file) {
  const std::string_view head = file.raw_head();
  if (Engine::is_engine_file(head)) return FileKind::engine;
  if (tensorrt::read_engine_header(head)) return FileKind::other;
  // A log may hold a few stray bytes. What is not text is left for the model's loader to name.
  const std::string_view text = file.peek();
  const auto controls = std::ranges::count_if(text, [](unsigned char c) { return c != 0 && c < '\t'; });
  const auto zeros = std::ranges::count(text.substr(0, 16), '\0');
  return head.empty() || head[0] == '\x08' || controls > 8 || (zeros > 1 && !report::contains(text, "] ["))
             ? FileKind::model
             : FileKind::other;
}

[[noreturn]] void throw_unknown(const std::string& path, std::string_view what) {
  throw Error(codes::wrong_file_kind, "`{}` is {}, but no report, profile or log that Cutaway knows", path, what)
      .help(
          "give an ONNX model, an engine, a report, ONNX Runtime's profile, or trtexec's layers, profile, times, log "
          "or engine");
}

struct Reading {
  Report report;
  bool is_whole = false;  // Otherwise it is one of TensorRT's files, and can be joined with others.
};

Reading read_json(report::TextFile& file, const std::optional<Model>& model) {
  const auto [json, is_cut_short] = report::parse_loosely(file.rest(), file.path());
  std::optional<Report> found;
  if (report::is_report(json)) found = report::report_from_json(json, file.path());
  if (!found) found = read_onnxruntime_profile(json, model);
  const bool is_whole = found.has_value();
  for (const auto read : {tensorrt::read_layer_info, tensorrt::read_profile, tensorrt::read_times}) {
    if (!found) found = read(json);
  }
  if (!found) throw_unknown(file.path(), "JSON");
  if (is_cut_short) {
    found->add_finding(
        Severity::warning,
        Error(codes::partial_report, "`{}` is cut short, so only the records before the cut are shown", file.path())
            .help("copy or export the file again"));
  }
  return {std::move(*found), is_whole};
}

Reading read_other(report::TextFile& file, const std::optional<Model>& model) {
  if (std::optional<Report> header = tensorrt::read_engine_header(file.raw_head())) return {*header};
  if (report::looks_like_json(file.peek())) return read_json(file, model);
  if (std::optional<Report> log = tensorrt::read_log(file)) return {std::move(*log)};
  if (file.raw_head().starts_with("version https://git-lfs") || file.raw_head().starts_with('<'))
    Model::load(file.path());
  throw_unknown(file.path(), "text");
}

[[noreturn]] void throw_unrelated(const std::string& path) {
  throw Error(codes::usage, "`{}` cannot be joined with the other files", path)
      .help("give one model, and files of one engine; `cutaway diff` compares two");
}

std::vector<std::string> files_in(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code failure;
    const size_t first = files.size();
    for (const auto& entry : std::filesystem::directory_iterator(path, failure)) {
      if (entry.is_regular_file(failure) && !entry.path().filename().string().starts_with('.'))
        files.push_back(entry.path());
    }
    std::sort(files.begin() + static_cast<int64_t>(first), files.end());
    if (files.size() == first) files.push_back(path);
  }
  return files;
}

}  // namespace

FileKind kind_of_file(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) ? FileKind::other : kind_of(report::TextFile(path));
}

Report open_report(const std::vector<std::string>& given, OpenOptions options) {
  const std::vector<std::string> paths = files_in(given);
  std::vector<report::TextFile> others;
  for (const std::string& path : paths) {
    report::TextFile file(path);
    const FileKind kind = kind_of(file);
    if (kind == FileKind::engine) {
      if (paths.size() > 1) throw_unrelated(path);
      const Engine engine = open_engine(path, options.engine);
      return report_of(engine, engine.describe(), options.with_source);
    }
    if (kind == FileKind::other) {
      others.push_back(std::move(file));
      continue;
    }
    Model model = Model::from_bytes(file.whole(), path);
    if (options.model && paths.size() > 1) throw_unrelated(path);
    options.model = std::move(model);
  }
  if (others.empty()) return report_of(options.model.value(), options.engine.shapes);

  std::vector<Report> parts;
  std::optional<std::string> tensorrt_engine;
  for (report::TextFile& file : others) {
    auto [part, is_whole] = read_other(file, options.model);
    if (is_whole && others.size() == 1) return part;
    if (is_whole || (part.kind != "tensorrt-log" && std::ranges::count(parts, part.kind, &Report::kind) > 0))
      throw_unrelated(file.path());
    if (part.kind == "tensorrt-engine") tensorrt_engine = file.path();
    parts.push_back(std::move(part));
  }
  if (tensorrt_engine && std::ranges::count(parts, "tensorrt-layers", &Report::kind) == 0)
    ask_trtexec_about(*tensorrt_engine, parts);
  return tensorrt::combine(std::move(parts), options.model);
}

}  // namespace cutaway
