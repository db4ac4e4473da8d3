// Changes to a model's structure. Random bytes seldom get past protobuf, and never as far as an operator's formula.
#include <onnx/defs/parser.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>

#include "base/diagnostic.h"
#include "base/files.h"
#include "fuzz/mutate.h"
#include "onnx/schema.h"

namespace cutaway::fuzz {
namespace {

namespace fs = std::filesystem;
using onnx::AttributeProto;
using onnx::TensorProto;

constexpr int kElementTypes = 28;

class Mutator {
 public:
  Mutator(onnx::ModelProto& model, Chance& chance) : model_(model), chance_(chance) {}

  // False if the part that it chose is absent.
  bool mutate() {
    onnx::GraphProto& graph = some_graph(*model_.mutable_graph());
    if (graph.node().empty()) return false;
    onnx::NodeProto& node = chance_.pick(*graph.mutable_node());
    const int choice = chance_.below(20);
    if (choice < 4) return !node.attribute().empty() && change(chance_.pick(*node.mutable_attribute()));
    if (choice < 7) return add_attribute(node);
    if (choice < 10) return !graph.initializer().empty() && change(chance_.pick(*graph.mutable_initializer()));
    if (choice < 15) return !graph.input().empty() && change(chance_.pick(*graph.mutable_input()));
    if (choice < 17) return rewire(graph, node);
    if (choice < 18) return !graph.input().empty() && freeze(graph);
    if (choice < 19) return !graph.initializer().empty() && thaw(graph);
    if (model_.opset_import().empty()) return false;
    chance_.pick(*model_.mutable_opset_import())
        .set_version(kOldestOpset + chance_.below(kNewestOpset - kOldestOpset + 2));
    return true;
  }

 private:
  onnx::GraphProto& some_graph(onnx::GraphProto& graph) {
    for (onnx::NodeProto& node : *graph.mutable_node()) {
      for (AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g() && chance_.one_in(2)) return some_graph(*attribute.mutable_g());
      }
    }
    return graph;
  }

  float real() {
    constexpr std::array kEdges{NAN, INFINITY, -INFINITY, 1e-30F, 0.5F, 1e30F};
    return chance_.one_in(2) ? chance_.pick(kEdges) : static_cast<float>(chance_.number());
  }

  // Drops an item, repeats one, or gives one a new value.
  template <class List, class Set>
  bool change_list(List& list, const Set& set) {
    if (!list.empty() && chance_.one_in(5)) {
      list.erase(list.begin() + chance_.below(list.size()));
      return true;
    }
    set(list.empty() || chance_.one_in(5) ? *list.Add() : chance_.pick(list));
    return true;
  }

  bool change(AttributeProto& attribute) {
    static const std::vector<std::string> kWords{"",           "SAME_UPPER",    "SAME_LOWER",    "VALID",
                                                 "reflect",    "edge",          "wrap",          "linear",
                                                 "cubic",      "nearest",       "max",           "add",
                                                 "CRD",        "bidirectional", "align_corners", "tf_crop_and_resize",
                                                 "not_larger", "ii->i",         "...i,i...",     "ij,jk,kl",
                                                 "circular"};
    if (attribute.type() == AttributeProto::INT) attribute.set_i(chance_.number());
    if (attribute.type() == AttributeProto::FLOAT) attribute.set_f(real());
    if (attribute.type() == AttributeProto::STRING)
      attribute.set_s(chance_.one_in(4) ? mutated_bytes(attribute.s(), chance_) : chance_.pick(kWords));
    if (attribute.type() == AttributeProto::TENSOR) change(*attribute.mutable_t());
    if (attribute.type() == AttributeProto::INTS)
      change_list(*attribute.mutable_ints(), [&](int64_t& item) { item = chance_.number(); });
    if (attribute.type() == AttributeProto::FLOATS)
      change_list(*attribute.mutable_floats(), [&](float& item) { item = real(); });
    if (attribute.type() == AttributeProto::STRINGS)
      change_list(*attribute.mutable_strings(),
                  [&](std::string& item) { item = chance_.one_in(2) ? "Affine" : "Relu"; });
    return attribute.type() != AttributeProto::GRAPH;
  }

  bool add_attribute(onnx::NodeProto& node) {
    using Kind = OnnxAttribute::Kind;
    const int64_t opset = model_.opset_import().empty() ? kNewestOpset : model_.opset_import(0).version();
    const Schema* schema = find_schema(node.domain(), node.op_type(), opset);
    if (!schema || schema->attributes.empty()) return false;
    const OnnxAttribute& rule = chance_.pick(schema->attributes).fallback;
    if (std::ranges::count(node.attribute(), rule.name, &AttributeProto::name) > 0) return false;
    AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(rule.name);
    attribute.set_type(rule.kind == Kind::integer    ? AttributeProto::INT
                       : rule.kind == Kind::integers ? AttributeProto::INTS
                       : rule.kind == Kind::real     ? AttributeProto::FLOAT
                       : rule.kind == Kind::reals    ? AttributeProto::FLOATS
                       : rule.kind == Kind::texts    ? AttributeProto::STRINGS
                                                     : AttributeProto::STRING);
    const int length = rule.kind == Kind::integers ? 2 * chance_.below(3) : 0;
    for (int i = 0; i < length; ++i) attribute.add_ints(1);
    return change(attribute);
  }

  // Gives it as many bytes as its type and shape take, unless those are many.
  static void fit(TensorProto& tensor) {
    double bytes = static_cast<double>(byte_size(dtype_from_onnx(tensor.data_type()).value_or(DType::u8)));
    for (const int64_t size : tensor.dims()) bytes *= static_cast<double>(size);
    if (bytes >= 0 && bytes < 4096) tensor.mutable_raw_data()->resize(static_cast<size_t>(bytes));
  }

  template <class T>
  bool set_element(TensorProto& tensor, T value) {
    const size_t count = tensor.raw_data().size() / sizeof value;
    if (count > 0)
      std::memcpy(tensor.mutable_raw_data()->data() + chance_.below(count) * sizeof value, &value, sizeof value);
    return count > 0;
  }

  bool change(TensorProto& tensor) {
    if (!chance_.one_in(4)) {
      if (!tensor.int64_data().empty()) chance_.pick(*tensor.mutable_int64_data()) = chance_.number();
      if (!tensor.float_data().empty()) chance_.pick(*tensor.mutable_float_data()) = real();
      if (!tensor.has_raw_data()) return true;
      if (tensor.data_type() == TensorProto::FLOAT) return set_element(tensor, real());
      if (tensor.data_type() == TensorProto::INT64) return set_element(tensor, chance_.number());
      return set_element(tensor, static_cast<int32_t>(chance_.number()));
    }
    if (chance_.one_in(5)) {
      tensor.set_data_type(chance_.below(kElementTypes));
    } else {
      change_list(*tensor.mutable_dims(), [&](int64_t& size) { size = chance_.number(); });
    }
    fit(tensor);
    return true;
  }

  bool change(onnx::ValueInfoProto& value) {
    if (!value.type().has_tensor_type()) return false;
    onnx::TypeProto::Tensor& type = *value.mutable_type()->mutable_tensor_type();
    if (chance_.one_in(10)) {
      type.set_elem_type(chance_.below(kElementTypes));
      return true;
    }
    return change_list(*type.mutable_shape()->mutable_dim(), [&](onnx::TensorShapeProto::Dimension& size) {
      size.set_dim_value(chance_.one_in(4) ? 0 : chance_.number());
      if (chance_.one_in(3)) size.set_dim_param(chance_.one_in(2) ? "n" : "m");
    });
  }

  bool rewire(const onnx::GraphProto& graph, onnx::NodeProto& node) {
    std::vector<std::string> names{""};
    for (const auto& each : graph.input()) names.push_back(each.name());
    for (const auto& each : graph.initializer()) names.push_back(each.name());
    for (const auto& each : graph.node()) names.insert(names.end(), each.output().begin(), each.output().end());
    if (chance_.one_in(4)) return change_list(*node.mutable_output(), [&](std::string& name) { name += "'"; });
    return change_list(*node.mutable_input(), [&](std::string& name) { name = chance_.pick(names); });
  }

  bool freeze(onnx::GraphProto& graph) {
    const onnx::ValueInfoProto& input = chance_.pick(graph.input());
    TensorProto& tensor = *graph.add_initializer();
    tensor.set_name(input.name());
    tensor.set_data_type(input.type().tensor_type().elem_type());
    for (const auto& size : input.type().tensor_type().shape().dim()) tensor.add_dims(size.dim_value());
    fit(tensor);
    return true;
  }

  bool thaw(onnx::GraphProto& graph) {
    graph.mutable_initializer()->DeleteSubrange(chance_.below(graph.initializer().size()), 1);
    return true;
  }

  onnx::ModelProto& model_;
  Chance& chance_;
};

std::string with_integers_stored(const fs::path& folder) {
  onnx::ModelProto model;
  if (!model.ParseFromString(read_file(folder / "model.onnx").view())) return "";
  onnx::GraphProto& graph = *model.mutable_graph();
  // The declared types of outputs would refuse most changes.
  for (onnx::ValueInfoProto& output : *graph.mutable_output()) output.clear_type();
  for (int i = 0; i < graph.input_size(); ++i) {
    const fs::path file = folder / "test_data_set_0" / formatted("input_{}.pb", i);
    TensorProto tensor;
    if (!fs::exists(file) || fs::file_size(file) > 200 || !tensor.ParseFromString(read_file(file).view())) continue;
    const bool is_parameter = i > 0 && tensor.data_type() == TensorProto::FLOAT && tensor.dims_size() < 2;
    if (tensor.data_type() != TensorProto::INT64 && !is_parameter) continue;
    tensor.set_name(graph.input(i).name());
    *graph.add_initializer() = tensor;
  }
  return model.SerializeAsString();
}

}  // namespace

std::string mutated_model(std::string input, Chance& chance) {
  onnx::ModelProto model;
  if (chance.one_in(30) || !model.ParseFromString(input)) return mutated_bytes(std::move(input), chance);
  for (int tries = 0; tries < 20; ++tries) {
    if (Mutator(model, chance).mutate()) break;
  }
  return model.SerializeAsString();
}

std::vector<std::string> seed_models() {
  constexpr size_t kLargest = 16 << 10;
  const fs::path tests = fs::path(std::getenv("CUTAWAY_SOURCE_DIR")) / "tests";
  std::vector<fs::path> folders;
  for (const fs::path& parent : {tests / "check/samples", tests / "debug/samples", tests / "models/samples",
                                 fs::path(std::getenv("CUTAWAY_ONNX_TEST_DATA")) / "node"}) {
    folders.insert(folders.end(), fs::directory_iterator(parent), {});
  }
  std::ranges::sort(folders);
  // Some operators have a hundred cases, and would take the others' turns.
  constexpr int kMostAlike = 6;
  std::map<std::string, int> alike;
  std::vector<std::string> models;
  for (const fs::path& folder : folders) {
    const std::string name = folder.filename();
    if (name.find("_expanded") != std::string::npos) continue;
    if (const int seen = ++alike[name.substr(0, name.find('_', 5))]; seen > kMostAlike && seen % 4 != 0) continue;
    if (std::string model = with_integers_stored(folder); !model.empty() && model.size() <= kLargest)
      models.push_back(std::move(model));
  }
  return models;
}

std::vector<std::string> seed_vendor_models() {
  constexpr std::string_view kHeader = R"(<ir_version: 9, opset_import: ["" : 17, "com.microsoft" : 1]>)";
  const Bytes file =
      read_file(formatted("{}/tests/fuzz/seeds/vendor_operators.txt", std::getenv("CUTAWAY_SOURCE_DIR")));
  const std::string_view text = file.view();
  std::vector<std::string> models;
  for (size_t start = text.find("\n\n"); start != std::string_view::npos;) {
    const size_t end = text.find("\n\n", start + 1);
    const std::string source = formatted("{}{}", kHeader, text.substr(start, end - start));
    onnx::ModelProto model;
    const auto status = onnx::OnnxParser::Parse(model, source.c_str());
    ensure(status.IsOK(), "{}", status.ErrorMessage());
    models.push_back(model.SerializeAsString());
    start = end;
  }
  return models;
}

}  // namespace cutaway::fuzz
