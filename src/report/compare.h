#pragma once

#include "base/json.h"
#include "report/report.h"

namespace cutaway::report {

// The layers of two reports that hold the same ONNX nodes. They may have been fused in different ways.
struct Match {
  std::string_view change;  // "same", "changed", "added" or "removed". Time alone is no change.
  std::string name;
  std::string detail;
  Names a;
  Names b;
  std::optional<double> a_ms;
  std::optional<double> b_ms;
};

struct Comparison {
  std::vector<Match> rows;  // In the order that the first runs in.
  // Of one run: both as measured without profiling if both tell that, and else both as the sum of their layers.
  std::optional<double> a_ms;
  std::optional<double> b_ms;

  std::optional<double> slowdown_percent() const;
};

Comparison compare(const Report& a, const Report& b);

Json to_json(const Comparison& comparison);
std::string to_text(const Comparison& comparison, bool in_full);

}  // namespace cutaway::report
