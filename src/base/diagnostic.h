#pragma once

#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"

namespace cutaway {

enum class Severity : uint8_t { error, warning, note };

// Who can put a fault right. The values are the program's exit statuses.
enum class Blame : uint8_t { input = 1, usage = 2, machine = 3, ours = 70 };

// A stable name for one kind of fault. They are listed in base/codes.h.
struct Code {
  std::string_view name;
  Blame blame = Blame::input;
  std::string_view explanation;
};

// An ONNX node, as its author knows it.
struct SourceNode {
  std::string name;  // For an unnamed node, its first output.
  std::string op_type;
  int index = 0;         // Its position in its graph.
  std::string location;  // The module path or source line, where the exporter recorded one.
};

// A remark on one operand of the node at fault.
struct Label {
  int operand = -1;    // Its position among the operands of the operator that raised the fault.
  std::string tensor;  // Its ONNX name, where it has one.
  std::string type;
  std::string message;
};

struct Diagnostic {
  Severity severity = Severity::error;
  Code code;
  std::string message;  // A lower-case headline that stands alone.
  std::optional<SourceNode> node;
  std::vector<Label> labels;
  std::vector<std::string> notes;    // Facts.
  std::vector<std::string> origins;  // Names of the upstream nodes and tensors that explain the fault.
  std::vector<std::string> help;     // Remedies.
};

using Diagnostics = std::vector<Diagnostic>;

// The one exception that Cutaway throws:  throw Error(codes::x, "cannot ... {}", y).help("...");
class Error : public std::exception {
 public:
  template <class... Args>
  Error(const Code& code, std::string_view pattern, const Args&... arguments)
      : Error(single(code, formatted(pattern, arguments...))) {}

  // Several findings, of which at least one is an error.
  explicit Error(Diagnostics diagnostics);

  template <class... Args>
  Error&& note(std::string_view pattern, const Args&... arguments) && {
    primary().notes.push_back(formatted(pattern, arguments...));
    return std::move(*this);
  }

  template <class... Args>
  Error&& help(std::string_view pattern, const Args&... arguments) && {
    primary().help.push_back(formatted(pattern, arguments...));
    return std::move(*this);
  }

  Error&& label(Label label) &&;

  Diagnostic& primary() { return diagnostics_[primary_]; }  // The first error.
  const Diagnostic& primary() const { return diagnostics_[primary_]; }
  const Diagnostics& diagnostics() const { return diagnostics_; }
  Blame blame() const { return primary().code.blame; }
  const char* what() const noexcept override { return primary().message.c_str(); }

 private:
  static Diagnostics single(const Code& code, std::string message);

  Diagnostics diagnostics_;
  size_t primary_ = 0;
};

std::string_view to_string(Severity severity);
bool has_errors(const Diagnostics& diagnostics);

[[noreturn]] void throw_internal_error(const std::string& message);

// States an invariant of ours. No input should be able to break it.
template <class... Args>
void ensure(bool holds, std::string_view pattern, const Args&... arguments) {
  if (!holds) throw_internal_error(formatted(pattern, arguments...));
}

}  // namespace cutaway
