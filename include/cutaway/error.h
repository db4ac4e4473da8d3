#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cutaway/export.h"

namespace cutaway::v1 {

enum class Severity : uint8_t { error, warning, note };

// One finding, with the fields that the program's JSON has.
struct Diagnostic {
  // A remark on one operand of the node.
  struct Label {
    std::string tensor;
    std::string type;
    std::string message;
  };

  Severity severity = Severity::error;
  std::string code;  // Stable: "shape-mismatch".
  std::string message;
  std::string node;  // The ONNX node's name, or empty.
  std::vector<Label> labels;
  std::vector<std::string> notes;
  std::vector<std::string> origins;  // The upstream nodes and tensors that explain it.
  std::vector<std::string> help;
  std::string text;  // All of that, as the program prints it.
};

// Who can put a fault right. The values are the program's exit statuses.
enum class Fault : uint8_t { input = 1, usage = 2, machine = 3, internal = 70 };

// All that Cutaway throws. An exception from a callback of yours comes back as it is.
class CUTAWAY_API Error : public std::exception {
 public:
  Error(Fault fault, std::vector<Diagnostic> diagnostics);

  Fault fault() const { return fault_; }
  const std::vector<Diagnostic>& diagnostics() const { return diagnostics_; }  // At least one is an error.
  const char* what() const noexcept override;

 private:
  Fault fault_;
  std::vector<Diagnostic> diagnostics_;
  std::string text_;
};

// Receives the lines that the program's -v shows, one at a time and from any thread. An empty function ends that.
CUTAWAY_API void set_logger(std::function<void(std::string_view line)> logger);

}  // namespace cutaway::v1
