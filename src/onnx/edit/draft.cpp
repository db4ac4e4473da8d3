#include "onnx/edit/draft.h"

#include "base/codes.h"
#include "onnx/edit/graphs.h"
#include "onnx/proto.h"

namespace cutaway::edit {
namespace {

constexpr size_t kLargeBytes = 1024;

// What current runtimes all read.
constexpr int64_t kBlankOpset = 17;
constexpr int64_t kBlankIrVersion = 8;

std::string packed(const Tensor& tensor) {
  const int bits = bit_width(tensor.dtype());
  std::string bytes(divide_up(tensor.count() * bits, 8), '\0');
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const int field = tensor.data<uint8_t>()[i] & ((1 << bits) - 1);
    bytes[i * bits / 8] = static_cast<char>(bytes[i * bits / 8] | field << (i * bits % 8));
  }
  return bytes;
}

Bytes raw_data_of(const Tensor& tensor) {
  if (tensor.dtype() != DType::boolean && bit_width(tensor.dtype()) < 8) return Bytes::copy_of(packed(tensor));
  const auto owner = std::make_shared<Tensor>(tensor);
  return {{owner, owner->data()}, tensor.bytes()};
}

}  // namespace

Draft::Draft(const Model& model)
    : files_{.name = model.name(),
             .bytes = model.source().bytes,
             .is_edited = true,
             .external_files = model.source().external_files},
      proto_(std::make_shared<onnx::ModelProto>(*model.source().skeleton)) {}

Model Draft::model() const {
  const auto source = std::make_shared<ModelSource>(files_);
  set_skeleton(*source, std::make_shared<onnx::ModelProto>(*proto_));
  return Model(source);
}

Imported Draft::analyse() const { return import_model(model(), {.keep_types = true}); }

onnx::GraphProto& Draft::graph() { return *proto_->mutable_graph(); }

int64_t Draft::opset() const {
  for (const onnx::OperatorSetIdProto& opset : proto_->opset_import()) {
    if (is_standard(opset.domain())) return opset.version();
  }
  return 0;
}

std::string Draft::fresh_name(const std::string& stem) {
  if (names_.empty()) {
    for_each_graph(graph(), [&](const onnx::GraphProto& each) {
      names_.merge(names_defined_in(each));
      for (const onnx::NodeProto& node : each.node()) names_.insert(node.name());
    });
  }
  std::string name = stem;
  for (int count = 2; !names_.insert(name).second; ++count) name = formatted("{}_{}", stem, count);
  return name;
}

Tensor Draft::read(const onnx::TensorProto& stored) const { return files_.tensor(to_syntax(stored, files_)).aligned(); }

void Draft::store(onnx::TensorProto& stored, const Tensor& tensor) {
  const std::optional<std::string> before = to_syntax(stored, files_).location;
  const bool was_external = before && (!before->starts_with(kInMemory) || before->starts_with(kInMemoryForDataFile));
  onnx::TensorProto result;
  if (stored.has_name()) result.set_name(stored.name());
  if (stored.has_doc_string()) result.set_doc_string(stored.doc_string());
  *result.mutable_metadata_props() = stored.metadata_props();
  result.set_data_type(dtype_to_onnx(tensor.dtype()));
  result.mutable_dims()->Assign(tensor.shape().begin(), tensor.shape().end());

  const Bytes bytes = raw_data_of(tensor);
  if (bytes.size < kLargeBytes) {
    result.set_raw_data(bytes.view());
  } else {
    const std::string location =
        formatted("{}{}", was_external ? kInMemoryForDataFile : kInMemory, files_.external_files.size());
    files_.external_files[location] = {bytes};
    refer_to_file(result, location, 0, bytes.size);
  }
  stored = std::move(result);
}

void Draft::set_weight(const std::string& name, const Tensor& tensor) {
  onnx::TensorProto* stored = find_named(*graph().mutable_initializer(), name);
  if (!stored) (stored = graph().add_initializer())->set_name(name);
  store(*stored, tensor);
  if (onnx::ValueInfoProto* input = find_named(*graph().mutable_input(), name)) {
    declare(*input, {tensor.dtype(), to_shape(tensor.shape())});
  }
  // Before IR version 4, each initializer had to be an input too.
  proto_->set_ir_version(std::max<int64_t>(proto_->ir_version(), 4));
}

std::string Draft::add_weight(const std::string& stem, const Tensor& tensor) {
  std::string name = fresh_name(stem);
  set_weight(name, tensor);
  return name;
}

Model blank_model() {
  onnx::ModelProto proto;
  proto.set_ir_version(kBlankIrVersion);
  proto.set_producer_name("cutaway");
  proto.set_producer_version(CUTAWAY_VERSION);
  proto.add_opset_import()->set_version(kBlankOpset);
  proto.mutable_graph()->set_name("main");
  return Model::from_bytes(Bytes::copy_of(proto.SerializeAsString()), "");
}

}  // namespace cutaway::edit
