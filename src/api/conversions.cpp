#include <algorithm>
#include <array>

#include "api/access.h"
#include "base/log.h"
#include "base/render.h"
#include "cli/command.h"
#include "ir/size_name.h"

namespace cutaway::v1 {
namespace {

std::mutex logger_mutex;
std::shared_ptr<const std::function<void(std::string_view)>> current_logger;

void forward_to_logger(const std::string& line) {
  std::unique_lock lock(logger_mutex);
  const auto logger = current_logger;
  lock.unlock();
  if (logger) call_back(*logger, line);
}

}  // namespace

std::string_view name_of(DataType type) {
  static constexpr std::array kNames = {
      "bool",           "uint2",         "int2",          "uint4",           "int4",        "uint8",
      "int8",           "uint16",        "int16",         "uint32",          "int32",       "uint64",
      "int64",          "float4_e2m1fn", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz",
      "float8_e8m0fnu", "float16",       "bfloat16",      "float32",         "float64"};
  return kNames.at(static_cast<size_t>(type));
}

size_t element_size(DataType type) { return byte_size(to_inner(type)); }

Error::Error(Fault fault, std::vector<Diagnostic> diagnostics) : fault_(fault), diagnostics_(std::move(diagnostics)) {
  for (const Diagnostic& diagnostic : diagnostics_) text_ += (text_.empty() ? "" : "\n\n") + diagnostic.text;
}

const char* Error::what() const noexcept { return text_.c_str(); }

void set_logger(std::function<void(std::string_view line)> logger) {
  set_log_sink(logger ? forward_to_logger : nullptr);
  auto next = logger ? std::make_shared<const decltype(logger)>(std::move(logger)) : nullptr;
  const std::scoped_lock lock(logger_mutex);
  current_logger.swap(next);
}

TensorInfo to_public(const cutaway::TensorInfo& tensor) {
  TensorInfo info{.name = tensor.name, .type = to_public(tensor.type.dtype)};
  for (const Size& size : tensor.type.shape) {
    info.shape.push_back(size.is_constant() ? size.value() : -1);
    info.size_names.push_back(size.is_constant() ? "" : size_name(size));
  }
  return info;
}

Diagnostic to_public(const cutaway::Diagnostic& diagnostic) {
  Diagnostic result{.severity = static_cast<Severity>(diagnostic.severity),
                    .code = std::string(diagnostic.code.name),
                    .message = diagnostic.message,
                    .node = diagnostic.node ? diagnostic.node->name : "",
                    .notes = diagnostic.notes,
                    .origins = diagnostic.origins,
                    .help = diagnostic.help,
                    .text = render({diagnostic})};
  result.text.pop_back();  // Its last newline.
  for (const Label& label : diagnostic.labels) result.labels.push_back({label.tensor, label.type, label.message});
  return result;
}

std::function<void(const Progress&)> to_inner(const ProgressCallback& callback) {
  return [callback](const Progress& progress) {
    if (callback) call_back(callback, progress.phase, progress.done, progress.total);
  };
}

void rethrow_in_public() {
  const cutaway::Error error(cli::caught_diagnostics());
  throw Error(static_cast<Fault>(error.blame()), to_public(error.diagnostics()));
}

}  // namespace cutaway::v1
