#include <algorithm>
#include <cmath>

#include "analysis/check.h"
#include "base/codes.h"

namespace cutaway {
namespace {

using tensorrt::Site;

constexpr int64_t kMostElements = 4096;  // Larger constants are weights, which the check leaves on disk.
constexpr double kOverflows = 65520;     // These round to infinity and to zero.
constexpr double kVanishes = 0x1p-25;

// PyTorch's attention replaces the NaN that a wholly masked row gives, so its masks may become infinite.
bool guards_softmax(const tensorrt::Network& network) {
  return std::ranges::any_of(network.model().graph.nodes, [&](const OnnxNode& node) {
    const OnnxNode* before = node.op_type == "IsNaN" ? network.producer(Site{network, node}.input(0)) : nullptr;
    return before && before->op_type == "Softmax";
  });
}

// The value that fp16 would lose. A tiny element counts only if all are tiny: among others, it is just noise.
std::optional<double> lost_value(const Tensor& tensor) {
  if ((tensor.dtype() != DType::f32 && tensor.dtype() != DType::f64) || tensor.count() > kMostElements) return {};
  double extreme = 0;
  for (const double value : tensor.to_reals()) {
    if (std::isfinite(value) && std::abs(value) > std::abs(extreme)) extreme = value;
  }
  const bool is_lost = std::abs(extreme) >= kOverflows || (extreme != 0 && std::abs(extreme) <= kVanishes);
  return is_lost ? std::optional(extreme) : std::nullopt;
}

bool is_harmless(const Site& site, double value, bool masks_are_safe) {
  if (std::abs(value) < 1) return site.is("Conv ConvTranspose Gemm MatMul BatchNormalization");
  // A bound that becomes infinite still bounds nothing.
  return site.is("Clip Min Max Less* Greater* NonMaxSuppression") ||
         (value < 0 && (site.is("Pad") || (masks_are_safe && site.is("Where"))));
}

Diagnostic warning_for(const Site& site, int position, double value) {
  const bool overflows = std::abs(value) > 1;
  Diagnostic warning =
      site.diagnostic(Severity::warning, codes::fp16_range,
                      formatted("the constant {:g} becomes {} in fp16", value, overflows ? "infinite" : "zero"));
  std::ranges::find(warning.labels, position, &Label::operand)->message = formatted("holds {:g}", value);
  const OnnxNode* producer = site.network.producer(site.input(position));
  warning.origins = {producer ? producer->display_name() : site.input(position)};
  warning.notes = {"fp16 holds magnitudes from 6e-08 to 65504; Cutaway's own --precision fp16 keeps this one in fp32"};
  warning.help = {overflows
                      ? "before converting the model to fp16, use a value such as -10000, or keep this node in fp32"
                      : "before converting the model to fp16, use a value such as 1e-4, or keep this node in fp32"};
  return warning;
}

}  // namespace

Diagnostics fp16_hazards(const tensorrt::Network& network) {
  std::unordered_map<std::string_view, double> lost;
  for (const auto& [name, tensor] : network.constants()) {
    const std::optional<double> value = tensor ? lost_value(*tensor) : std::nullopt;
    if (value && network.is_stored(name)) lost[name] = *value;
  }
  if (lost.empty()) return {};

  const bool masks_are_safe = guards_softmax(network);
  Diagnostics warnings;
  for (const OnnxGraph* graph : graphs_within(network.model().graph)) {
    for (const OnnxNode& node : graph->nodes) {
      const Site site{network, node};
      for (int position = 0; position < site.count(); ++position) {
        const auto found = lost.find(site.input(position));
        if (found == lost.end() || is_harmless(site, found->second, masks_are_safe)) continue;
        warnings.push_back(warning_for(site, position, found->second));
        lost.erase(found);  // Once for each constant is enough.
      }
    }
  }
  return warnings;
}

}  // namespace cutaway
