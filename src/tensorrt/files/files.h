#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "onnx/model.h"
#include "report/report.h"
#include "report/text_file.h"

// The files that trtexec and TensorRT's inspector write, from version 7 to 11. Each reader returns nothing if the
// content is of another kind.
namespace cutaway::tensorrt {

std::optional<report::Report> read_layer_info(const Json& json);
std::optional<report::Report> read_profile(const Json& json);
std::optional<report::Report> read_times(const Json& json);

// Of the last run in it. It may be a part of a log, and hold other programs' output.
std::optional<report::Report> read_log(report::TextFile& file);

// Only TensorRT can read on from the header, which gives the version.
std::optional<report::Report> read_engine_header(std::string_view head);

// What several of those readers found about one engine, and then what its layers' names and the model add to that.
report::Report combine(std::vector<report::Report> parts, const std::optional<Model>& model);

// From the banner's `v8502` or `v100300`: "8.5.2", "10.3.0". Empty if it has none, as in TensorRT 7.
std::string version_in_banner(std::string_view banner);

}  // namespace cutaway::tensorrt
