#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/options.h"
#include "onnx/model.h"
#include "report/report.h"

namespace cutaway {

enum class FileKind : uint8_t {
  model,
  engine,
  other,  // Text, a folder, or TensorRT's engine. It may be none that open_report() knows.
};

FileKind kind_of_file(const std::string& path);  // By its first bytes.

struct OpenOptions {
  std::optional<Model> model;  // That which the files are about, if it is not among them.
  BuildOptions engine;         // For an engine file of ours.
  bool with_source = false;
};

// One report from files that are about one thing: a model, an engine, a report, ONNX Runtime's profile, or any of
// TensorRT's files. A model beside other files supplies their nodes and connections. A folder stands for its files.
report::Report open_report(const std::vector<std::string>& paths, OpenOptions options = {});

}  // namespace cutaway
