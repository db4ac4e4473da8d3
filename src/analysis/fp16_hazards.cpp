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
std::optional<double> lost_value(const Site& site, int position) {
  const Type* type = site.type(position);
  const bool is_wide = site.has_dtype(position, DType::f32) || site.has_dtype(position, DType::f64);
  if (!is_wide || !site.is_stored(position) || type->count().value() > kMostElements) return {};
  double extreme = 0;
  for (const double value : site.values(position)) {
    if (std::isfinite(value) && std::abs(value) > std::abs(extreme)) extreme = value;
  }
  // A bound that becomes infinite still bounds nothing.
  const bool is_bound = site.is("Clip Min Max Less* Greater* NonMaxSuppression") || (site.is("Pad") && extreme < 0);
  if (std::abs(extreme) >= kOverflows) return is_bound ? std::nullopt : std::optional(extreme);
  const bool is_weight = site.is("Conv ConvTranspose Gemm MatMul BatchNormalization");
  return extreme != 0 && std::abs(extreme) <= kVanishes && !is_weight ? std::optional(extreme) : std::nullopt;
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
  const bool masks_are_safe = guards_softmax(network);
  Diagnostics warnings;
  for (const OnnxGraph* graph : graphs_within(network.model().graph)) {
    for (const OnnxNode& node : graph->nodes) {
      const Site site{network, node};
      for (int position = 0; position < site.count(); ++position) {
        // A constant is reported at its first reader only.
        if (!site.has(position) || network.readers(site.input(position)).front() != &node) continue;
        const std::optional<double> value = lost_value(site, position);
        if (value && !(masks_are_safe && site.is("Where") && *value < -1))
          warnings.push_back(warning_for(site, position, *value));
      }
    }
  }
  return warnings;
}

}  // namespace cutaway
