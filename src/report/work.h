#pragma once

#include "report/report.h"

namespace cutaway::report {

// The elements of a tensor, if its sizes are known.
std::optional<double> elements_of(const Port& port);

// The bytes of a layer's inputs and outputs, each once, if all are known.
std::optional<double> traffic_of(const Layer& layer);

// The narrowest float or 8-bit type among a layer's first input and its outputs: "f16".
std::string precision_of(const Layer& layer);

}  // namespace cutaway::report
