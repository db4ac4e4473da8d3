#include "analysis/debug/trtexec_writer.h"

#include <algorithm>
#include <cctype>
#include <ctime>

#include "base/codes.h"
#include "base/files.h"
#include "io/npy.h"

namespace cutaway::debug {
namespace {

std::string safe_name(std::string name) {
  constexpr size_t kLongest = 150;
  const auto is_unsafe = [](unsigned char letter) {
    return !std::isalnum(letter) && letter != '.' && letter != '-' && letter != ',';
  };
  std::ranges::replace_if(name, is_unsafe, '_');
  if (name.size() > kLongest) name.replace((kLongest - 3) / 2, name.size() - (kLongest - 3), "...");
  return name;
}

std::string type_name(DType dtype) {
  if (dtype == DType::f32) return "FLOAT";
  if (dtype == DType::f16) return "HALF";
  if (dtype == DType::f8e4m3fn) return "FP8";
  std::string name(dtype == DType::bf16 ? to_string(dtype) : long_name(dtype));
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return name;
}

std::string element_text(const Tensor& tensor, int64_t position) {
  const Scalar value = tensor.get(position);
  return is_float(tensor.dtype()) ? formatted("{:g}", value.real()) : formatted("{}", value.integer());
}

void append_nested(std::string& text, const Tensor& tensor, int axis, int64_t& position) {
  if (axis == tensor.rank()) {
    text += element_text(tensor, position++);
    return;
  }
  text += '[';
  for (int64_t i = 0; i < tensor.shape()[axis]; ++i) {
    if (i > 0) text += axis + 1 == tensor.rank() ? " " : "\n" + std::string(axis + 1, ' ');
    append_nested(text, tensor, axis + 1, position);
  }
  text += ']';
}

// The first five elements and the last five.
std::string sample_of(const Tensor& tensor) {
  std::vector<std::string> texts;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (i == 5 && tensor.count() > 10) {
      texts.emplace_back("...");
      i = tensor.count() - 5;
    }
    texts.push_back(element_text(tensor, i));
  }
  return "[" + joined(texts, ", ") + "]";
}

}  // namespace

TrtexecWriter::TrtexecWriter(std::map<std::string, std::string> assigned, std::vector<std::string> formats)
    : assigned_(std::move(assigned)), formats_(std::move(formats)) {
  for (const std::string& format : formats_) {
    if (format == "summary" || format == "numpy" || format == "string" || format == "raw") continue;
    throw Error(codes::usage, "`{}` is no format for debug tensors", format).help("use summary, numpy, string or raw");
  }
}

bool TrtexecWriter::wants(const std::string& format) const { return std::ranges::count(formats_, format) > 0; }

void TrtexecWriter::write(const DebugTensor& tensor) {
  const Tensor values = tensor.read();
  const std::string_view bytes(values.data<char>(), values.bytes());
  const std::string stem = formatted("{:04}_{}", count_++, safe_name(tensor.name));
  Json files = Json::object();
  const auto file = [&](const char* kind, const std::string& path) {
    files.set(kind, path);
    return path;
  };
  if (assigned_.contains(tensor.name)) write_file(file("assigned", assigned_.at(tensor.name)), {bytes});
  if (wants("numpy")) {
    const char* suffix = numpy_dtype(tensor.dtype) == tensor.dtype ? ""
                         : is_float(tensor.dtype)                  ? "_to_float"
                                                                   : "_to_int8";
    write_npy(file("numpy", stem + suffix + ".npy"), values);
  }
  if (wants("string")) {
    std::string text;
    int64_t position = 0;
    append_nested(text, values, 0, position);
    write_file(file("string", stem + ".str"), {text, "\n"});
  }
  if (wants("raw")) write_file(file("raw", stem + ".raw"), {bytes});
  if (!wants("summary")) return;
  const TensorStatistics statistics = tensor.statistics();
  summaries_.push_back(Json::object({{"name", tensor.name},
                                     {"shape", tensor.shape},
                                     {"type", type_name(tensor.dtype)},
                                     {"statistics", Json::object({{"min", statistics.lowest},
                                                                  {"max", statistics.highest},
                                                                  {"avg", statistics.mean},
                                                                  {"elements", sample_of(values)},
                                                                  {"nans", statistics.nans},
                                                                  {"infinities", statistics.infinities}})},
                                     {"files", files}}));
}

void TrtexecWriter::finish(const std::string& engine_name, const std::string& command_line) const {
  if (!wants("summary")) return;
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  char time[32];
  std::strftime(time, sizeof time, "%FT%T%z", localtime_r(&now, &parts));
  const Json metadata = Json::object({{"title", "Tensor Summary Report"},
                                      {"time_generated", time},
                                      {"engine_name", engine_name},
                                      {"command_line", command_line}});
  write_file("tensor_summary.json", {Json::object({{"metadata", metadata}, {"tensors", summaries_}}).dump(2), "\n"});
}

}  // namespace cutaway::debug
