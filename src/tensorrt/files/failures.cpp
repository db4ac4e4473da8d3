#include "tensorrt/files/failures.h"

#include <algorithm>

#include "base/codes.h"
#include "report/scan.h"
#include "report/text.h"
#include "tensorrt/files/names.h"

namespace cutaway::tensorrt {
namespace {

using namespace report;

constexpr size_t kMostFindings = 30;
constexpr size_t kLongestMessage = 1000;

int index_in(Text text) { return static_cast<int>(std::clamp(leading_number(text).value_or(0), 0.0, 1e9)); }

// Without the places in TensorRT's own source, on one line.
std::string gist_of(Text message) {
  if (contains(message, "In function ") && contains(message, "\n")) message = after(message, "\n");
  if (const Text place = before(message, ": "); !contains(place, " ") && contains(place, ".cpp:"))
    message = after(message, ": ");
  std::string text(trimmed(message));
  std::ranges::replace(text, '\n', ' ');
  return shortened(text, kLongestMessage);
}

// A region is named by its last node.
std::optional<SourceNode> node_of_layer(Text layer) {
  const DecodedName decoded = decode_name(layer);
  const std::vector<std::string>& parts = decoded.ranges.empty() ? decoded.parts : decoded.ranges.back().last;
  if (!parts.empty()) return SourceNode{parts.back()};
  if (skip(layer, "{ForeignNode[") && layer.ends_with("]}")) layer.remove_suffix(2);
  if (contains(layer, "...")) layer = after(layer, "...");
  return layer.empty() ? std::nullopt : std::optional(SourceNode{std::string(layer)});
}

std::optional<SourceNode> node_in(Text message) {
  if (Text name = after(message, "implementation for node "); !name.empty()) {
    name = before(before(name, ". In "), "\n");
    if (name.ends_with(".)")) name.remove_suffix(2);
    return node_of_layer(name.ends_with('.') ? name.substr(0, name.size() - 1) : name);
  }
  if (contains(message, " with name: ")) {
    return SourceNode{std::string(between(message, " with name: ", " and operator: ")),
                      std::string(between(message, " and operator: ", " ")), index_in(after(message, "In node "))};
  }
  for (const auto& [open, close] :
       {std::pair{"Invalid Node - ", "\n"}, {"Layer '", "'"}, {"is used for layer ", " "}}) {
    if (contains(message, open)) return node_of_layer(between(message, open, close));
  }
  // "Error Code 4: Internal Error (NAME: ...)"
  const Text name = before(between(after(message, "Error Code 4"), "(", "\n"), ": ");
  if (!name.empty() && !contains(name, " ") && !contains(name, ")")) return node_of_layer(name);
  return std::nullopt;
}

}  // namespace

bool Failures::follow_parser(Text message) {
  if (const Text rest = after(message, "While parsing node number "); !rest.empty()) {
    // Until the node is printed, its first output stands for it.
    parsing_ = {std::string(between(rest, "\"", "\"")), std::string(before(between(rest, "[", "]"), " ")),
                index_in(rest)};
    return true;
  }
  const std::string lines = "\n" + std::string(contains(message, "op_type: \"") ? message : "");
  if (contains(lines, "\nop_type: \"")) {
    if (!parsing_) parsing_.emplace();
    parsing_->op_type = between(lines, "\nop_type: \"", "\"");
    if (const Text name = between(lines, "\nname: \"", "\""); !name.empty()) parsing_->name = name;
    return true;
  }
  return contains(message, "--- Begin node ---") || contains(message, "--- End node ---");
}

bool Failures::add(char level, Text message) {
  if (contains(message, "Skipping tactic")) {
    skipped_tactic_ = gist_of(message);
    return true;
  }
  if (level == 'V' || trimmed(message).empty()) return false;
  if (follow_parser(message)) return true;
  const Cause* cause = find_cause(message);
  if (cause == nullptr && is_consequence(message)) {
    if (consequence_.empty()) consequence_ = gist_of(message);
    return true;
  }
  const bool is_error = level == 'E' || level == 'F' || (level == 0 && cause != nullptr && !cause->is_warning);
  if (!is_error && (cause == nullptr || (level == 'I' && !cause->is_warning))) return false;

  Finding finding{cause, gist_of(message), node_in(message), "", is_error};
  if (is_error && parsing_) finding.node = std::exchange(parsing_, std::nullopt);
  if (is_error) finding.skipped_tactic = std::exchange(skipped_tactic_, "");

  // The parser repeats the library's message, with the node.
  const auto is_same = [&](const Finding& old) {
    if (cause == nullptr)
      return old.cause == nullptr && contains(finding.message, old.message.substr(old.message.size() / 2));
    return old.cause == cause && (!is_error || !old.node || !finding.node || old.node->name == finding.node->name);
  };
  if (const auto old = std::ranges::find_if(findings_, is_same); old != findings_.end()) {
    const bool tells_more = (finding.node && !old->node) || (is_error && !old->is_error);
    if (tells_more) *old = finding;
    if (!is_error) ++old->repeats;
  } else if (findings_.size() < kMostFindings) {
    findings_.push_back(finding);
  }
  return true;
}

Diagnostic Failures::explain(const Finding& finding, bool has_passed) const {
  Diagnostic diagnostic{.severity = finding.is_error && !has_passed ? Severity::error : Severity::warning,
                        .code = codes::tensorrt_message,
                        .message = finding.message,
                        .node = finding.node};
  if (finding.cause != nullptr) {
    diagnostic.message = formatted("{}: `{}`", finding.cause->headline, shortened(finding.message, 240));
    diagnostic.notes.emplace_back(finding.cause->explanation);
    diagnostic.help.emplace_back(finding.cause->remedy);
  } else {
    diagnostic.help.emplace_back(
        "`cutaway check MODEL --target tensorrt:VERSION` may find the cause; --verbose makes trtexec say more");
  }
  if (!finding.skipped_tactic.empty()) diagnostic.notes.push_back("before it: " + finding.skipped_tactic);
  if (finding.repeats > 0) diagnostic.notes.push_back(formatted("the log has {} more like it", finding.repeats));
  return diagnostic;
}

Diagnostics Failures::explain(std::string_view status) const {
  Diagnostics diagnostics;
  for (const Finding& finding : findings_) {
    if (has_errors(diagnostics) && contains(finding.message, "must have at least one output")) continue;
    diagnostics.push_back(explain(finding, status == "passed"));
  }
  std::ranges::stable_sort(diagnostics, {}, &Diagnostic::severity);
  if (has_errors(diagnostics) || status == "passed" || (status != "failed" && consequence_.empty())) return diagnostics;

  Error unexplained = Error(codes::tensorrt_message, "trtexec failed, and this log does not say why")
                          .note("errors go to standard error, which a plain `> log` or `| tee log` leaves out")
                          .help("run it again with `--verbose > log 2>&1`")
                          .help("`cutaway check MODEL --target tensorrt:VERSION` may find the cause");
  unexplained.primary().node = parsing_;
  if (!consequence_.empty()) unexplained.primary().notes.push_back("it has only: " + consequence_);
  diagnostics.insert(diagnostics.begin(), unexplained.primary());
  return diagnostics;
}

}  // namespace cutaway::tensorrt
