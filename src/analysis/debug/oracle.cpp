#include "analysis/debug/oracle.h"

#include <deque>
#include <filesystem>

#include "analysis/debug/tensor_files.h"
#include "analysis/debug/walk.h"
#include "analysis/inputs.h"
#include "base/codes.h"
#include "base/environment.h"
#include "evaluate/control_flow.h"
#include "io/npy.h"
#include "onnx/edit/transforms.h"

namespace cutaway::debug {
namespace {

class ComputingOracle final : public Oracle {
 public:
  ComputingOracle(const Graph& graph, std::vector<Tensor> inputs, bool reference_only)
      : graph_(graph), inputs_(std::move(inputs)), calculator_(reference_only) {
    for (const Node* node : graph.nodes()) add_owner(*node, *node);
  }

  std::string description() const override { return "fp32, node by node"; }

  void begin(const std::set<std::string>& tensors) override {
    waiting_.clear();
    for (const std::string& tensor : tensors) waiting_[tensor];
    walk_.emplace(graph_, inputs_, rules_);
  }

  std::optional<Tensor> take(const std::string& tensor) override {
    if (const auto owner = owners_.find(tensor); owner != owners_.end()) walk_->advance_to(*owner->second);
    std::deque<Tensor>& values = waiting_[tensor];
    if (values.empty()) return std::nullopt;
    Tensor value = std::move(values.front());
    values.pop_front();
    return value;
  }

 private:
  void add_owner(const Node& node, const Node& owner) {
    for (const Alias& alias : node.aliases()) owners_.try_emplace(alias.tensor, &owner);
    for (const std::shared_ptr<const Graph>& subgraph : subgraphs_of(node)) {
      for (const Node* inner : subgraph->nodes()) add_owner(*inner, owner);
    }
  }

  const Graph& graph_;
  std::vector<Tensor> inputs_;
  Calculator calculator_;
  std::map<std::string, const Node*> owners_;  // The node of the outermost graph that computes each tensor.
  std::map<std::string, std::deque<Tensor>> waiting_;
  const Walk::Rules rules_{calculator_, nullptr, [this](Value value, Lanes& lanes) {
                             for (const Alias& alias : value.node().aliases()) {
                               const auto asked = waiting_.find(alias.tensor);
                               if (alias.result == value.index() && asked != waiting_.end())
                                 asked->second.push_back(lanes.right);
                             }
                           }};
  std::optional<Walk> walk_;
};

// Tensors that lie in files, or in memory, under some spelling of their names.
class SavedOracle : public Oracle {
 public:
  explicit SavedOracle(std::string description) : description_(std::move(description)) {}

  void add(const std::string& name, std::function<Tensor()> read) { readers_.try_emplace(name, std::move(read)); }

  std::string description() const override { return description_; }
  void begin(const std::set<std::string>& /*tensors*/) override { trips_.clear(); }

  std::optional<Tensor> take(const std::string& tensor) override {
    const std::string name = name_of_trip(tensor, trips_[tensor]++);
    for (const std::string& spelling : {name, file_stem(name)}) {
      if (const auto found = readers_.find(spelling); found != readers_.end()) return found->second();
    }
    return std::nullopt;
  }

 private:
  std::string description_;
  std::map<std::string, std::function<Tensor()>> readers_;
  std::map<std::string, int> trips_;
};

struct OnnxRuntimeOracle final : SavedOracle {
  OnnxRuntimeOracle() : SavedOracle("ONNX Runtime") {}
  TemporaryFolder folder;
};

constexpr const char* kOnnxRuntimeScript = R"(
import json, sys
try:
    import numpy, onnxruntime
except ImportError:
    sys.exit(42)
folder = sys.argv[1]
with open(f"{folder}/tensors.json", encoding="utf-8") as file:
    names = json.load(file)
onnxruntime.disable_telemetry_events()
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
session = onnxruntime.InferenceSession(f"{folder}/model.onnx", options, providers=["CPUExecutionProvider"])
inputs = {name: numpy.load(f"{folder}/input_{i}.npy") for i, name in enumerate(names["inputs"])}
for i, value in enumerate(session.run(names["outputs"], inputs)):
    numpy.save(f"{folder}/{i}.npy", value)
)";

}  // namespace

std::unique_ptr<Oracle> computing_oracle(const Graph& graph, std::vector<Tensor> inputs, bool reference_only) {
  return std::make_unique<ComputingOracle>(graph, std::move(inputs), reference_only);
}

std::unique_ptr<Oracle> saved_oracle(const std::string& path) {
  namespace fs = std::filesystem;
  auto oracle = std::make_unique<SavedOracle>(formatted("the tensors in `{}`", path));
  std::error_code failure;
  if (!fs::is_directory(path, failure)) {
    for (const auto& [name, tensor] : parse_npz(read_file(path), path)) {
      for (const std::string& spelling : {name, file_stem(name)}) oracle->add(spelling, [tensor] { return tensor; });
    }
    return oracle;
  }
  std::set<fs::path> files;
  for (fs::recursive_directory_iterator file(path, failure); file != fs::end(file); file.increment(failure)) {
    if (file->path().extension() == ".npy" || file->path().extension() == ".pb") files.insert(file->path());
  }
  for (const fs::path& file : files) {
    const std::string stem = file.lexically_relative(path).replace_extension();
    const bool is_numbered = stem.find_first_not_of("0123456789") == 4 && stem[4] == '_';  // As by trtexec.
    for (const std::string& spelling : {stem, file_stem(stem), file_stem(stem.substr(is_numbered ? 5 : 0))}) {
      oracle->add(spelling, [file] { return read_tensor(file); });
    }
  }
  return oracle;
}

std::unique_ptr<Oracle> onnxruntime_oracle(const Model& model, const Graph& graph, const std::vector<Tensor>& inputs) {
  const std::string python = python_program();
  auto oracle = std::make_unique<OnnxRuntimeOracle>();
  const std::string folder = oracle->folder / ".";
  std::vector<std::string> input_names;
  for (const Value input : graph.inputs()) {
    write_npy(formatted("{}/input_{}.npy", folder, input_names.size()), inputs[input_names.size()]);
    input_names.push_back(input.as<Input>()->tensor);
  }
  const NamedValues values = values_by_name(graph);
  std::vector<std::string> tensors;
  for (const OnnxNode& node : model.source().syntax.graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (!values.contains(name) || values.at(name).node().op().role() == Role::source) continue;
      oracle->add(name, [file = formatted("{}/{}.npy", folder, tensors.size())] { return read_tensor(file); });
      tensors.push_back(name);
    }
  }
  edit::Draft draft(model);
  edit::add_outputs(draft, tensors);
  edit::save_model(draft.model(), folder + "/model.onnx");
  write_file(folder + "/tensors.json", {Json::object({{"inputs", input_names}, {"outputs", tensors}}).dump()});

  const Process::Ending ending =
      Process({python, "-c", kOnnxRuntimeScript, folder}, {.log = folder + "/log"}).wait().value();
  if (ending.status == 42) {
    throw Error(codes::missing_library, "`{}` cannot import onnxruntime", python)
        .help("run `pip install onnxruntime`, or set CUTAWAY_PYTHON to a Python that has it");
  }
  if (ending.status != 0 || ending.signal != 0) {
    const Bytes log = read_file(folder + "/log");
    const std::string_view text = log.view().substr(0, log.view().find_last_not_of('\n') + 1);
    throw Error(codes::unsupported_operator, "ONNX Runtime cannot run the model: it ended with {}", ending)
        .note("{}", text.substr(text.rfind('\n') + 1))
        .help("leave --against out, to compare with Cutaway's own fp32");
  }
  return oracle;
}

}  // namespace cutaway::debug
