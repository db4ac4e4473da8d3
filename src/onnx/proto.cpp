#include "onnx/proto.h"

#include <onnx/onnx_pb.h>
// Only the header above defines the macros that this one needs.
#include <onnx/onnx-data.pb.h>

#include <charconv>
#include <climits>
#include <cstdlib>
#include <set>
#include <unordered_set>

#include "onnx/modules.h"
#include "onnx/wire.h"

namespace cutaway {
namespace {

using Proto = onnx::AttributeProto;
using Kind = OnnxAttribute::Kind;

std::string domain_of(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

template <class List>
Opsets opsets_of(const List& imports) {
  Opsets opsets;
  for (const onnx::OperatorSetIdProto& opset : imports) opsets[domain_of(opset.domain())] = opset.version();
  return opsets;
}

int64_t number_in(std::string_view text) {
  int64_t value = -1;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

// The low `width` bytes of each element, which is how the typed lists hold narrower types.
template <class List>
void append_elements(std::string& bytes, const List& list, size_t width) {
  for (const auto element : list)
    bytes.append(reinterpret_cast<const char*>(&element), std::min(width, sizeof element));
}

Bytes inline_elements(const onnx::TensorProto& proto) {
  if (proto.has_raw_data()) return Bytes::copy_of(proto.raw_data());
  const size_t width = byte_size(dtype_from_onnx(proto.data_type()).value_or(DType::f64));
  std::string bytes;
  append_elements(bytes, proto.float_data(), width);
  append_elements(bytes, proto.double_data(), width);
  append_elements(bytes, proto.int32_data(), width);
  append_elements(bytes, proto.int64_data(), width);
  append_elements(bytes, proto.uint64_data(), width);
  return Bytes::copy_of(bytes);
}

OnnxType type_of(const onnx::TypeProto& proto) {
  if (proto.has_optional_type()) {
    OnnxType type = type_of(proto.optional_type().elem_type());
    type.is_optional = true;
    return type;
  }
  if (proto.has_sequence_type()) {
    OnnxType type = type_of(proto.sequence_type().elem_type());
    type.kind = type.kind == OnnxType::Kind::tensor ? OnnxType::Kind::sequence : OnnxType::Kind::other;
    return type;
  }
  if (proto.value_case() == onnx::TypeProto::VALUE_NOT_SET) return {};
  if (!proto.has_tensor_type()) return {.kind = OnnxType::Kind::other};
  OnnxType type{.kind = OnnxType::Kind::tensor, .element_type = proto.tensor_type().elem_type()};
  if (proto.tensor_type().has_shape()) type.shape.emplace();
  for (const auto& size : proto.tensor_type().shape().dim()) {
    const bool is_number = size.has_dim_value() && size.dim_value() >= 0;  // Some exporters write -1 for "any".
    type.shape->push_back({is_number ? std::optional(size.dim_value()) : std::nullopt, size.dim_param()});
  }
  return type;
}

template <class List>
std::vector<OnnxValue> values_of(const List& list) {
  std::vector<OnnxValue> values;
  for (const onnx::ValueInfoProto& value : list) values.push_back({value.name(), type_of(value.type())});
  return values;
}

// The innermost frame of a Python stack trace that is not PyTorch's own, or else the innermost.
std::string_view frame_in(std::string_view trace) {
  std::string_view best;
  const auto is_torch = [](std::string_view frame) { return frame.find("/torch/") != std::string_view::npos; };
  for (size_t at = 0; (at = trace.find("File \"", at)) != std::string_view::npos; ++at) {
    const std::string_view frame = trace.substr(at, trace.find('\n', at) - at);
    if (best.empty() || is_torch(best) || !is_torch(frame)) best = frame;
  }
  return best;
}

// From what PyTorch's exporter records.
std::string location_of(const onnx::NodeProto& node) {
  std::string_view frame;
  std::string path;
  std::string_view scope;
  for (const auto& entry : node.metadata_props()) {
    if (entry.key() == "pkg.torch.onnx.stack_trace") frame = frame_in(entry.value());
    if (entry.key() == "pkg.torch.onnx.name_scopes") path = module_path(entry.value());
    if (entry.key() == "namespace") scope = entry.value();
  }
  if (frame.empty()) return std::string(scope);
  return path.empty() ? std::string(frame) : formatted("{} of module {}", frame, path.substr(path.rfind('/') + 1));
}

void add_captures(const OnnxGraph& graph, std::set<std::string>& captures) {
  std::unordered_set<std::string_view> own{""};
  for (const OnnxValue& input : graph.inputs) own.insert(input.name);
  for (const StoredTensor& initializer : graph.initializers) own.insert(initializer.name);
  for (const OnnxNode& node : graph.nodes) own.insert(node.outputs.begin(), node.outputs.end());
  const auto read = [&](const std::string& name) {
    if (!own.contains(name)) captures.insert(name);
  };
  for (const OnnxNode& node : graph.nodes) {
    for (const std::string& name : node.inputs) read(name);
    for (const std::string& name : node.captures) read(name);
  }
  for (const OnnxValue& output : graph.outputs) read(output.name);
}

struct Converter {
  Bytes file;

  StoredTensor tensor(const onnx::TensorProto& proto) const {
    StoredTensor stored{proto.name(), proto.data_type(), Ints(proto.dims().begin(), proto.dims().end())};
    if (proto.data_location() == onnx::TensorProto::EXTERNAL) stored.location.emplace();
    for (const auto& entry : proto.external_data()) {
      const std::string_view value = entry.value();
      if (entry.key() == "location" && stored.location) stored.location = value;
      if (entry.key() == "offset") stored.offset = number_in(value);
      if (entry.key() == "length") stored.length = number_in(value);
      if (entry.key() != kInPlaceKey) continue;
      const auto offset = static_cast<size_t>(number_in(value));
      const auto length = static_cast<size_t>(number_in(value.substr(value.find(' ') + 1)));
      if (offset <= file.size && length <= file.size - offset) stored.bytes = file.slice(offset, length);
    }
    if (stored.bytes.size == 0) stored.bytes = inline_elements(proto);
    return stored;
  }

  StoredTensor sparse_tensor(const onnx::SparseTensorProto& proto) const {
    StoredTensor stored = tensor(proto.values());
    stored.shape.assign(proto.dims().begin(), proto.dims().end());
    stored.sparse_indices = std::make_shared<StoredTensor>(tensor(proto.indices()));
    return stored;
  }

  OnnxAttribute attribute(const Proto& proto) const {
    OnnxAttribute result{.name = proto.name(), .reference = proto.ref_attr_name(), .proto = &proto};
    // The oldest files leave the type out.
    const auto is = [&](Proto::AttributeType type, bool filled, Kind kind) {
      const bool matches = proto.type() == type || (proto.type() == Proto::UNDEFINED && filled);
      if (matches) result.kind = kind;
      return matches;
    };
    if (is(Proto::INT, proto.has_i(), Kind::integer)) {
      result.integers = {proto.i()};
    } else if (is(Proto::INTS, !proto.ints().empty(), Kind::integers)) {
      result.integers.assign(proto.ints().begin(), proto.ints().end());
    } else if (is(Proto::FLOAT, proto.has_f(), Kind::real)) {
      result.reals = {proto.f()};
    } else if (is(Proto::FLOATS, !proto.floats().empty(), Kind::reals)) {
      result.reals.assign(proto.floats().begin(), proto.floats().end());
    } else if (is(Proto::STRING, proto.has_s(), Kind::text)) {
      result.texts = {proto.s()};
    } else if (is(Proto::STRINGS, !proto.strings().empty(), Kind::texts)) {
      result.texts.assign(proto.strings().begin(), proto.strings().end());
    } else if (is(Proto::TENSOR, proto.has_t(), Kind::tensor)) {
      result.tensor = std::make_shared<StoredTensor>(tensor(proto.t()));
    } else if (is(Proto::SPARSE_TENSOR, false, Kind::tensor)) {
      result.tensor = std::make_shared<StoredTensor>(sparse_tensor(proto.sparse_tensor()));
    } else if (is(Proto::GRAPH, proto.has_g(), Kind::graph)) {
      result.graph = std::make_shared<OnnxGraph>(graph(proto.g()));
    } else if (is(Proto::TYPE_PROTO, false, Kind::type)) {
      result.type = type_of(proto.tp());
    }
    return result;
  }

  template <class List>
  std::vector<OnnxNode> nodes(const List& list) const {
    std::vector<OnnxNode> result;
    result.reserve(list.size());
    for (const onnx::NodeProto& proto : list) {
      OnnxNode node{proto.name(), proto.op_type(), domain_of(proto.domain()), proto.overload(),
                    static_cast<int>(result.size())};
      node.inputs.assign(proto.input().begin(), proto.input().end());
      node.outputs.assign(proto.output().begin(), proto.output().end());
      std::set<std::string> captures;
      for (const Proto& each : proto.attribute()) {
        if (const auto& nested = node.attributes.emplace_back(attribute(each)).graph) add_captures(*nested, captures);
      }
      node.captures.assign(captures.begin(), captures.end());
      node.location = location_of(proto);
      result.push_back(std::move(node));
    }
    return result;
  }

  OnnxGraph graph(const onnx::GraphProto& proto) const {
    OnnxGraph result{values_of(proto.input()), values_of(proto.output()), values_of(proto.value_info())};
    for (const auto& each : proto.initializer()) result.initializers.push_back(tensor(each));
    for (const auto& each : proto.sparse_initializer()) result.initializers.push_back(sparse_tensor(each));
    result.nodes = nodes(proto.node());
    return result;
  }

  OnnxFunction function(const onnx::FunctionProto& proto) const {
    OnnxFunction result{proto.name(), domain_of(proto.domain()), proto.overload(), opsets_of(proto.opset_import())};
    for (const Proto& each : proto.attribute_proto()) result.defaults.push_back(attribute(each));
    for (const std::string& name : proto.input()) result.body.inputs.push_back({name});
    for (const std::string& name : proto.output()) result.body.outputs.push_back({name});
    result.body.nodes = nodes(proto.node());
    return result;
  }
};

}  // namespace

bool parse_model(std::string_view skeleton, ModelSource& source) {
  const auto model = std::make_shared<onnx::ModelProto>();
  if (skeleton.size() > INT_MAX || !model->ParseFromString(skeleton) || !model->has_graph()) return false;
  set_skeleton(source, model);
  return true;
}

void set_skeleton(ModelSource& source, std::shared_ptr<const onnx::ModelProto> skeleton) {
  const Converter convert{source.bytes};
  source.skeleton = std::move(skeleton);
  const onnx::ModelProto& model = *source.skeleton;
  const std::string& version = model.producer_version();
  source.syntax = {model.ir_version(), model.producer_name() + (version.empty() ? "" : " " + version),
                   opsets_of(model.opset_import()), convert.graph(model.graph())};
  for (const auto& function : model.functions()) source.syntax.functions.push_back(convert.function(function));
}

StoredTensor to_syntax(const onnx::TensorProto& tensor, const ModelSource& source) {
  return Converter{source.bytes}.tensor(tensor);
}

std::optional<StoredTensor> parse_tensor(std::string_view message) {
  onnx::TensorProto proto;
  if (message.size() > INT_MAX || !proto.ParseFromString(message) || !proto.has_data_type()) return {};
  return Converter().tensor(proto);
}

std::optional<std::vector<StoredTensor>> parse_tensors(std::string_view message) {
  // Nothing marks the kind of a message. But where the other two hold their items, a tensor has fields that it never
  // uses.
  std::vector<StoredTensor> tensors;
  onnx::SequenceProto list;
  if (message.size() <= INT_MAX && list.ParseFromString(message)) {
    const bool is_wrapped = list.elem_type() == onnx::OptionalProto::SEQUENCE && list.sequence_values_size() == 1;
    for (const auto& item : (is_wrapped ? list.sequence_values(0) : list).tensor_values())
      tensors.push_back(Converter().tensor(item));
  }
  const bool is_empty_list =
      list.has_elem_type() && list.unknown_fields().empty() && list.name().find('\0') == std::string::npos;
  if (!tensors.empty() || is_empty_list) return tensors;
  const std::optional<StoredTensor> single = parse_tensor(message);
  return single ? std::optional(std::vector{*single}) : std::nullopt;
}

OnnxAttribute to_syntax(const onnx::AttributeProto& attribute) { return Converter().attribute(attribute); }

OnnxFunction to_syntax(const std::shared_ptr<const onnx::FunctionProto>& function) {
  OnnxFunction result = Converter().function(*function);
  result.owner = function;
  return result;
}

}  // namespace cutaway
