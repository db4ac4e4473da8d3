#include "base/diagnostic.h"

#include <algorithm>

#include "base/codes.h"

namespace cutaway {

Error::Error(Diagnostics diagnostics) : diagnostics_(std::move(diagnostics)) {
  ensure(has_errors(diagnostics_), "an error was raised without a cause");
  primary_ = std::ranges::find(diagnostics_, Severity::error, &Diagnostic::severity) - diagnostics_.begin();
}

Diagnostics Error::single(const Code& code, std::string message) {
  return {Diagnostic{.code = code, .message = std::move(message)}};
}

Error&& Error::label(Label label) && {
  primary().labels.push_back(std::move(label));
  return std::move(*this);
}

std::string_view to_string(Severity severity) {
  if (severity == Severity::error) return "error";
  return severity == Severity::warning ? "warning" : "note";
}

bool has_errors(const Diagnostics& diagnostics) {
  return std::ranges::count(diagnostics, Severity::error, &Diagnostic::severity) > 0;
}

void throw_internal_error(const std::string& message) {
  throw Error(codes::internal, "{}", message)
      .help("this is a fault in Cutaway, not in your model: please report it, with the model if you can");
}

}  // namespace cutaway
