#include "onnx/model.h"

#include <algorithm>
#include <set>

#include "base/codes.h"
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

// Parses the file, and lists the external files that it names, none of which is open yet.
std::shared_ptr<ModelSource> parse(Bytes bytes, const std::string& name) {
  auto source = std::make_shared<ModelSource>();
  source->name = name.empty() ? "model" : name;
  source->bytes = std::move(bytes);
  const Skeleton skeleton = skeleton_of(source->bytes.view());
  if (skeleton.state != Skeleton::State::whole || !parse_model(skeleton.message, *source)) {
    throw not_onnx_error(source->name, source->bytes.view(), skeleton);
  }
  const auto list = [&](const StoredTensor& tensor) {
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
  return source;
}

ExternalFile open_beside(const std::string& model_path, const std::string& location) {
  // A model from a stranger must not be able to name any file on the machine.
  if (location.empty() || location.starts_with('/') || ("/" + location + "/").find("/../") != std::string::npos) {
    return {.fault = "external data must lie in the model's folder, or below it"};
  }
  try {
    return {read_file(model_path.substr(0, model_path.rfind('/') + 1) + location)};
  } catch (const Error& error) {
    if (error.blame() != Blame::input) throw;
    return {.fault = error.what()};
  }
}

void count_contents(const OnnxModel& model, ModelFacts& facts) {
  std::map<std::string, int64_t> counts;
  for (const OnnxGraph* graph : graphs_within(model.graph)) {
    facts.nodes += std::ssize(graph->nodes);
    for (const OnnxNode& node : graph->nodes) ++counts[node.op_type];
    for (const StoredTensor& tensor : graph->initializers) {
      const std::optional<DType> dtype = dtype_from_onnx(tensor.element_type);
      const int64_t count = std::max<int64_t>(product(tensor.shape), 0);
      facts.parameters += count;
      if (dtype) facts.weight_bytes += divide_up(count * (dtype == DType::boolean ? 8 : bit_width(*dtype)), 8);
    }
  }
  facts.operators.assign(counts.begin(), counts.end());
  std::ranges::stable_sort(facts.operators, std::greater(), &std::pair<std::string, int64_t>::second);
}

}  // namespace

Model Model::load(const std::string& path) { return from_bytes(read_file(path), path); }

Model Model::from_bytes(Bytes bytes, const std::string& path) {
  const std::shared_ptr<ModelSource> source = parse(std::move(bytes), path);
  if (!path.empty()) {
    for (auto& [location, file] : source->external_files) file = open_beside(path, location);
  }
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
  std::vector<ModelFile> files{{name().substr(name().rfind('/') + 1), source_->bytes}};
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
