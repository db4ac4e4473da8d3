#include "report/work.h"

#include <set>

namespace cutaway::report {

std::optional<double> elements_of(const Port& port) { return Port{.dtype = DType::u8, .shape = port.shape}.bytes(); }

std::optional<double> traffic_of(const Layer& layer) {
  if (layer.outputs.empty()) return std::nullopt;
  double bytes = 0;
  for (const std::vector<Port>* ports : {&layer.inputs, &layer.outputs}) {
    std::set<std::string> seen;
    for (const Port& port : *ports) {
      if (!port.bytes()) return std::nullopt;
      if (port.name.empty() || seen.insert(port.name).second) bytes += *port.bytes();
    }
  }
  return bytes;
}

std::string precision_of(const Layer& layer) {
  std::vector<Port> ports = layer.outputs;
  if (!layer.inputs.empty()) ports.insert(ports.begin(), layer.inputs.front());
  std::optional<DType> narrowest;
  for (const Port& port : ports) {
    if (!port.dtype || (!is_float(*port.dtype) && *port.dtype != DType::i8)) continue;
    if (!narrowest || byte_size(*port.dtype) < byte_size(*narrowest)) narrowest = port.dtype;
  }
  if (!narrowest && !ports.empty()) narrowest = ports.back().dtype;
  return std::string(narrowest ? to_string(*narrowest) : "");
}

}  // namespace cutaway::report
