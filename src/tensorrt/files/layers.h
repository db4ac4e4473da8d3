#pragma once

#include <optional>
#include <string_view>

#include "base/json.h"
#include "report/report.h"

// One layer, in each of the ways that TensorRT prints one.
namespace cutaway::tensorrt {

report::Layer layer_from_json(const Json& json);  // An object, or a bare name.

// "Name: x, LayerType: y, Inputs: [ { Name: ...", or a bare name.
report::Layer layer_from_inspector_line(std::string_view line);

// "Layer(Type): name, Tactic: 7, x[Float(1,3)] -> y (Half[1,3])", from a verbose log.
report::Layer layer_from_builder_line(std::string_view line);

// Sets the element type and the layout from words such as "Channel major FP16 format where channel % 8 == 0".
void read_format(std::string_view words, report::Port& port);

}  // namespace cutaway::tensorrt
