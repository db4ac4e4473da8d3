#include "analysis/fix_for.h"

#include <algorithm>

#include "base/codes.h"
#include "onnx/edit/transforms.h"

namespace cutaway {
namespace {

constexpr int64_t kLargestDlaWindow = 8;
constexpr int kMostRounds = 8;  // A definition may itself use operators that are refused.

bool is_objection(const Diagnostic& finding) {
  const std::string_view code = finding.code.name;
  return code == codes::dla_fallback.name || (code.starts_with("tensorrt-") && finding.severity == Severity::error);
}

std::set<std::string> refused_nodes(const edit::Draft& draft, const CheckOptions& target) {
  std::set<std::string> nodes;
  for (const Diagnostic& finding : objections(draft.model(), target)) {
    if (finding.node) nodes.insert(finding.node->name);
  }
  return nodes;
}

}  // namespace

CheckOptions options_for_target(std::string_view target) {
  if (target.empty()) return {};
  if (!target.starts_with("dla")) return {.target = tensorrt::parse_target(target)};
  if (target != "dla:orin" && target != "dla:xavier") {
    throw Error(codes::usage, "the target `{}` is not known", target).help("name the chip: dla:orin or dla:xavier");
  }
  return {.dla = target == "dla:orin" ? tensorrt::Chip::orin : tensorrt::Chip::xavier};
}

void fix_for(edit::Draft& draft, const CheckOptions& target) {
  if (target.dla) return edit::pool_in_windows(draft, kLargestDlaWindow);
  for (int round = 0; round < kMostRounds; ++round) {
    const std::set<std::string> refused = refused_nodes(draft, target);
    if (refused.empty() || edit::expand_nodes(draft, refused) == 0) break;
  }
  // Many parameters must be stored rather than computed. Folding is kept only where it helps.
  const size_t left = refused_nodes(draft, target).size();
  if (left == 0) return;
  edit::Draft folded(draft.model());
  folded.changes = draft.changes;
  edit::fold_constants(folded);
  if (refused_nodes(folded, target).size() < left) draft = std::move(folded);
}

Diagnostics objections(const Model& model, const CheckOptions& target) {
  Diagnostics findings = check_model(model, target).diagnostics;
  std::erase_if(findings, std::not_fn(is_objection));
  for (Diagnostic& finding : findings) {
    finding.severity = Severity::warning;
    std::erase_if(finding.help, [](const std::string& line) { return line.find("--fix-for") != std::string::npos; });
  }
  return findings;
}

}  // namespace cutaway
