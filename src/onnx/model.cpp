#include "onnx/model.h"

#include <algorithm>
#include <set>

#include "base/codes.h"
#include "onnx/edit/draft.h"
#include "onnx/external_files.h"
#include "onnx/not_onnx.h"
#include "onnx/proto.h"

namespace cutaway {
namespace {

std::vector<const OnnxGraph*> all_graphs(const OnnxModel& model) {
  std::vector<const OnnxGraph*> graphs = graphs_within(model.graph);
  for (const OnnxFunction& function : model.functions) {
    std::ranges::copy(graphs_within(function.body), std::back_inserter(graphs));
  }
  return graphs;
}

// For a shape that has not been checked yet.
double elements_in(const Ints& shape) {
  double count = 1;
  for (const int64_t size : shape) count = std::min(count * static_cast<double>(std::max<int64_t>(size, 0)), 0x1p56);
  return count;
}

// Parses the file, and lists the external files that it names, none of which is open yet.
std::shared_ptr<ModelSource> parse(Bytes bytes, const std::string& name) {
  auto source = std::make_shared<ModelSource>();
  source->name = name.empty() ? "model" : name;
  source->bytes = std::move(bytes);
  const Skeleton skeleton = skeleton_of(source->bytes.view());
  if (skeleton.state != Skeleton::State::whole || !parse_model(skeleton.message, *source)) {
    throw not_onnx_error(source->name, source->bytes.view(), skeleton);
  }
  double dense_elements = 0;
  const auto list = [&](const StoredTensor& tensor) {
    if (tensor.sparse_indices) dense_elements += elements_in(tensor.shape);
    if (tensor.location) source->external_files[*tensor.location].fault = "the model was not loaded from a folder";
  };
  for (const OnnxGraph* graph : all_graphs(source->syntax)) {
    for (const StoredTensor& initializer : graph->initializers) list(initializer);
    for (const OnnxNode& node : graph->nodes) {
      for (const OnnxAttribute& attribute : node.attributes) {
        if (attribute.tensor) list(*attribute.tensor);
      }
    }
  }
  constexpr double kFreeDenseElements = 0x1p25;
  constexpr double kDenseElementsPerByte = 100;
  if (dense_elements > kFreeDenseElements + kDenseElementsPerByte * static_cast<double>(source->bytes.size)) {
    throw Error(codes::too_large, "the sparse tensors of `{}` would have {:.0f} elements when they are made dense",
                source->name, dense_elements)
        .help("store them as ordinary initializers, or express them with Gather and ScatterND");
  }
  return source;
}

void count_contents(const OnnxModel& model, ModelFacts& facts) {
  constexpr int64_t kLargestTotal = int64_t{1} << 62;
  std::map<std::string, int64_t> counts;
  for (const OnnxGraph* graph : graphs_within(model.graph)) {
    facts.nodes += std::ssize(graph->nodes);
    for (const OnnxNode& node : graph->nodes) ++counts[node.op_type];
    for (const StoredTensor& tensor : graph->initializers) {
      const std::optional<DType> dtype = dtype_from_onnx(tensor.element_type);
      const auto count = static_cast<int64_t>(elements_in(tensor.shape));
      const int bits = !dtype ? 0 : dtype == DType::boolean ? 8 : bit_width(*dtype);
      facts.parameters = std::min(facts.parameters + count, kLargestTotal);
      facts.weight_bytes = std::min(facts.weight_bytes + divide_up(count * bits, 8), kLargestTotal);
    }
  }
  facts.operators.assign(counts.begin(), counts.end());
  std::ranges::stable_sort(facts.operators, std::greater(), &std::pair<std::string, int64_t>::second);
}

}  // namespace

Model Model::load(const std::string& path) { return from_bytes(read_file(path), path); }

Model Model::from_bytes(Bytes bytes, const std::string& path) {
  const std::shared_ptr<ModelSource> source = parse(std::move(bytes), path);
  if (!path.empty()) open_external_files(*source, path);
  return Model(source);
}

Model Model::from_files(std::vector<ModelFile> files) {
  ensure(!files.empty(), "a model needs a file");
  const std::shared_ptr<ModelSource> source = parse(files[0].bytes, files[0].name);
  // A name that is not UTF-8 does not survive an engine's manifest, but its place in the order does.
  size_t position = 0;
  for (auto& [location, file] : source->external_files) {
    const auto named = std::ranges::find(files.begin() + 1, files.end(), location, &ModelFile::name);
    if (++position < files.size() || named != files.end())
      file = {(named != files.end() ? *named : files[position]).bytes};
  }
  return Model(source);
}

std::vector<ModelFile> Model::files() const {
  std::vector<ModelFile> files{
      {name().substr(name().rfind('/') + 1), source_->is_edited ? edit::file_of(*source_) : source_->bytes}};
  for (const auto& [location, file] : source_->external_files) {
    if (!file.fault.empty()) {
      throw Error(codes::external_data, "the weights in `{}` cannot be used", location)
          .note("{}", file.fault)
          .help("put `{}` in the model's folder: the two belong together", location);
    }
    files.push_back({location, file.bytes});
  }
  return files;
}

const std::string& Model::name() const { return source_->name; }

ModelFacts Model::facts() const {
  const OnnxModel& model = source_->syntax;
  ModelFacts facts{.ir_version = model.ir_version, .producer = model.producer};
  for (const auto& [domain, version] : model.opsets) {
    facts.opsets.emplace_back(domain.empty() ? "ai.onnx" : domain, version);
  }
  std::set<std::string_view> initialized;
  for (const StoredTensor& initializer : model.graph.initializers) initialized.insert(initializer.name);
  for (const OnnxValue& input : model.graph.inputs) {
    if (!initialized.contains(input.name)) facts.inputs.push_back({input.name, to_string(input.type)});
  }
  for (const OnnxValue& output : model.graph.outputs) facts.outputs.push_back({output.name, to_string(output.type)});
  for (const auto& [location, file] : source_->external_files) facts.external_files.push_back(location);
  count_contents(model, facts);
  return facts;
}

std::vector<NamedTensor> parse_tensors_file(const Bytes& bytes, const std::string& path) {
  const std::optional<std::vector<StoredTensor>> stored = parse_tensors(bytes.view());
  if (!stored) {
    throw Error(codes::wrong_file_kind, "`{}` does not hold an ONNX tensor", path)
        .help("give a .npy file, or a .pb file with one TensorProto");
  }
  std::vector<NamedTensor> tensors;
  try {
    for (const StoredTensor& each : *stored) tensors.push_back({each.name, ModelSource().tensor(each).aligned()});
  } catch (Error& error) {
    throw std::move(error).note("it is in `{}`", path);
  }
  return tensors;
}

NamedTensor parse_tensor_file(const Bytes& bytes, const std::string& path) {
  const std::vector<NamedTensor> tensors = parse_tensors_file(bytes, path);
  if (tensors.size() == 1) return tensors[0];
  throw Error(codes::wrong_file_kind, "`{}` holds {} tensors, where one is needed", path, tensors.size())
      .help("give a .npy file, or a .pb file with one TensorProto");
}

}  // namespace cutaway
