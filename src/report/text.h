#pragma once

#include "report/report.h"

namespace cutaway::report {

enum class Breakdown : uint8_t { layer, node, module };

struct TextOptions {
  Breakdown by = Breakdown::layer;
  bool in_full = false;  // Every layer with all that is known of it, and every setting.
  std::string layer;     // Only the layers that have this number, or this text in their name or in a node's.
};

// For a terminal. It leaves the diagnostics out. Throws usage if no layer is the one asked for.
std::string to_text(const Report& report, const TextOptions& options = {});

std::string to_csv(const Report& report, Breakdown by = Breakdown::layer);

// One run as a timeline, in the JSON that Perfetto and chrome://tracing open.
std::string to_trace(const Report& report);

std::string shortened(const std::string& text, size_t length);  // By "..." in its middle.

}  // namespace cutaway::report
