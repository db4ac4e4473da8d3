#include "tensorrt/files/layers.h"

#include <algorithm>
#include <cctype>

#include "report/loose_json.h"
#include "report/scan.h"
#include "report/work.h"
#include "tensorrt/files/files.h"

namespace cutaway::tensorrt {
namespace {

using namespace report;

std::string text_of(const Json& json) { return json.is_null() ? "" : json.string().value_or(json.dump()); }

Port port_from_json(const Json& json) {
  Port port{json.string().value_or(text_of(json["Name"]))};
  if (json["Dimensions"].kind() == Json::Kind::array) {
    port.shape.emplace();
    for (const Json& size : json["Dimensions"].items()) port.shape->push_back(text_of(size));
  }
  for (const Json& profile : json["ProfileInfo"].items()) read_format(text_of(profile["Format"]), port);
  for (const Text key : {"Format/Datatype", "Format", "Datatype", "DataType"}) read_format(text_of(json[key]), port);
  return port;
}

// Items are parted by U+001E, by U+001F, or by nothing, and a name may hold brackets.
Names nodes_in_metadata(Text metadata) {
  constexpr Text kOpening = "[ONNX Layer: ";
  Names nodes;
  for (Text rest = after(metadata, kOpening); !rest.empty(); rest = after(rest, kOpening)) {
    const Text item = before(before(before(rest, kOpening), "\x1e"), "\x1f");
    const std::string name(item.substr(0, item.rfind(']')));
    if (std::ranges::count(nodes, name) == 0) nodes.push_back(name);
  }
  return nodes;
}

void add_work(Layer& layer, const Json& json) {
  layer.precision = precision_of(layer);
  Port weights;
  read_format(text_of(json["Weights"]["Type"]), weights);
  if (weights.dtype == DType::i8) layer.precision = "i8";
  if (layer.type == "NoOp") return;
  layer.bytes = traffic_of(layer);

  const double count = loose_number(json["Weights"]["Count"]).value_or(0);
  if (layer.bytes && weights.dtype) *layer.bytes += count * static_cast<double>(byte_size(*weights.dtype));
  const double maps = loose_number(json["OutMaps"]).value_or(0);
  const std::optional<double> results = layer.outputs.empty() ? std::nullopt : elements_of(layer.outputs[0]);
  if (json["ParameterType"].string() == "Convolution" && results && maps > 0 && count > 0)
    layer.flops = 2 * *results * count / maps;
}

bool begins_field(Text text) {
  const Text key = before(text, ":");
  return !key.empty() && key.size() < text.size() && (key.size() + 1 == text.size() || text[key.size() + 1] == ' ') &&
         std::ranges::all_of(key, [](unsigned char c) { return std::isalnum(c) || c == '/' || c == '_'; });
}

// The one-line form is the JSON without its quotes, so a comma ends a field only if a key follows.
Json object_from_line(Text line, int depth = 0) {
  std::vector<Text> fields;
  for (const Text piece : split_outside_brackets(line, ", ")) {
    if (fields.empty() || begins_field(piece)) {
      fields.push_back(piece);
    } else {
      fields.back() = Text(fields.back().begin(), piece.end());
    }
  }
  Json object = Json::object();
  for (const Text field : fields) {
    std::string key(before(field, ":"));
    std::erase(key, '"');
    Text value = trimmed(after(field, ":"));
    const Text inside = value.size() < 2 ? "" : value.substr(1, value.size() - 2);
    if (depth < 2 && (key == "Inputs" || key == "Outputs" || key == "Dimensions")) {
      Json items = Json::array();
      for (const Text item : split_outside_brackets(inside, ",")) {
        items.push_back(item.size() > 1 && item[0] == '{' ? object_from_line(item.substr(1, item.size() - 2), depth + 1)
                                                          : Json(item));
      }
      object.set(key, std::move(items));
    } else if (key == "Weights") {
      object.set(key, Json::object({{"Type", between(value, "\"Type\": \"", "\"")},
                                    {"Count", leading_number(after(value, "\"Count\":"))}}));
    } else {
      object.set(key, key == "OutMaps" ? Json(whole_integer(value)) : Json(value));
    }
  }
  return object;
}

// "x[Float(-2,1,28,28)]" or "x (Half[-1,1:2,28,28])". After a colon comes the width of a vectorised axis.
Port port_from_builder_text(Text text) {
  const bool is_newer = text.ends_with("])");
  const size_t sizes_at = text.rfind(is_newer ? '[' : '(');
  const size_t type_at = sizes_at == Text::npos ? sizes_at : text.rfind(is_newer ? '(' : '[', sizes_at);
  if (type_at == Text::npos) return {std::string(text)};
  Port port{.name = std::string(trimmed(text.substr(0, type_at))), .shape = Names()};
  read_format(text.substr(type_at + 1, sizes_at - type_at - 1), port);
  for (const Text size : split_outside_brackets(before(text.substr(sizes_at + 1), is_newer ? "]" : ")"), ",")) {
    port.shape->emplace_back(size.starts_with('-') ? "-1" : before(size, ":"));
  }
  return port;
}

// A name may hold commas, so a tensor ends only with its sizes.
std::vector<Port> ports_from_builder_text(Text list) {
  std::vector<Port> ports;
  const char* start = nullptr;
  for (const Text piece : split_outside_brackets(list, ", ")) {
    if (start == nullptr) start = piece.data();
    if (!piece.ends_with("])") && !piece.ends_with(")]")) continue;
    ports.push_back(port_from_builder_text(Text(std::exchange(start, nullptr), piece.data() + piece.size())));
  }
  return ports;
}

}  // namespace

Layer layer_from_json(const Json& json) {
  if (json.string()) return {.name = *json.string()};
  Layer layer{.name = text_of(json["Name"]),
              .type = text_of(json["LayerType"]),
              .onnx_nodes = nodes_in_metadata(text_of(json["Metadata"])),
              .tactic = text_of(json["TacticName"])};
  if (layer.tactic.empty()) layer.tactic = text_of(json["TacticValue"]);
  if (layer.type == "DLA") layer.device = "DLA";
  for (const Json& tensor : json["Inputs"].items()) layer.inputs.push_back(port_from_json(tensor));
  for (const Json& tensor : json["Outputs"].items()) layer.outputs.push_back(port_from_json(tensor));
  for (const auto& [key, value] : json.members()) {
    const std::array<Text, 6> shown{"Name", "LayerType", "Inputs", "Outputs", "Metadata", "TacticName"};
    if (std::ranges::count(shown, key) == 0) layer.properties.emplace_back(key, text_of(value));
  }
  add_work(layer, json);
  return layer;
}

Layer layer_from_inspector_line(std::string_view line) {
  if (!line.starts_with("Name: ") || !contains(line, ", LayerType: ")) return {.name = std::string(trimmed(line))};
  // The name is taken whole, since its brackets need not balance.
  const Text name = before(line, ", LayerType: ");
  return layer_from_json(object_from_line(line.substr(name.size() + 2)).set("Name", after(name, "Name: ")));
}

Layer layer_from_builder_line(std::string_view line) {
  const Text rest = after(line, "): ");
  const Text tensors = after(after(rest, ", Tactic: "), ",");
  Layer layer{.name = std::string(before(rest, ", Tactic: ")),
              .type = std::string(between(line, "(", ")")),
              .inputs = ports_from_builder_text(before(tensors, " -> ")),
              .outputs = ports_from_builder_text(after(tensors, " -> ")),
              .tactic = std::string(between(rest, ", Tactic: ", ","))};
  layer.precision = precision_of(layer);
  return layer;
}

std::optional<Report> read_layer_info(const Json& json) {
  if (json["Layers"].kind() != Json::Kind::array) return std::nullopt;
  Report report{.kind = "tensorrt-layers"};
  for (const Json& layer : json["Layers"].items()) report.layers.push_back(layer_from_json(layer));
  for (const Json& binding : json["Bindings"].items()) report.bindings.push_back(port_from_json(binding));
  for (const Json& tensor : json["I/O Tensors"].items()) {
    const std::string mode = text_of(tensor["IOMode"]);
    (mode == "Input"    ? report.inputs
     : mode == "Output" ? report.outputs
                        : report.bindings)
        .push_back(port_from_json(tensor));
  }
  for (const auto& [key, value] : json.members()) {
    if (value.kind() != Json::Kind::array) report.properties.emplace_back(key, text_of(value));
  }
  return report;
}

}  // namespace cutaway::tensorrt
