#include "api/access.h"
#include "onnx/edit/steps.h"
#include "onnx/source.h"

namespace cutaway::v1 {
namespace {

std::vector<TensorInfo> typed(const std::vector<std::string>& names, const Imported& imported) {
  std::vector<TensorInfo> tensors;
  for (const std::string& name : names) {
    const auto found = imported.types.find(name);
    if (found != imported.types.end()) tensors.push_back(to_public(cutaway::TensorInfo{name, found->second}));
  }
  return tensors;
}

std::vector<std::string> names_of(const auto& items) {
  std::vector<std::string> names;
  for (const auto& item : items) names.push_back(item.name);
  return names;
}

}  // namespace

const Imported& Network::State::imported() {
  std::call_once(once, [&] { kept = import_model(model, {.purpose = Purpose::check, .keep_types = true}); });
  return kept;
}

Network Network::load(const std::string& path) {
  return guarded([&] { return Access::wrap<Network>(Model::load(path)); });
}

Network Network::from_bytes(std::string_view onnx) {
  return guarded([&] { return Access::wrap<Network>(Model::from_bytes(Bytes::copy_of(onnx), "")); });
}

std::vector<NetworkLayer> Network::layers() const {
  std::vector<NetworkLayer> layers;
  for (const OnnxNode& node : state_->model.source().syntax.graph.nodes) {
    layers.push_back({node.display_name(), node.op_type, node.inputs, node.outputs});
  }
  return layers;
}

std::vector<TensorInfo> Network::inputs() const {
  return guarded([&] { return typed(names_of(state_->model.facts().inputs), state_->imported()); });
}

std::vector<TensorInfo> Network::outputs() const {
  return guarded([&] { return typed(names_of(state_->model.facts().outputs), state_->imported()); });
}

std::vector<TensorInfo> Network::tensors() const {
  return guarded([&] {
    const OnnxGraph& graph = state_->model.source().syntax.graph;
    std::vector<std::string> names = names_of(state_->model.facts().inputs);
    for (const StoredTensor& weight : graph.initializers) names.push_back(weight.name);
    for (const OnnxNode& node : graph.nodes) names.insert(names.end(), node.outputs.begin(), node.outputs.end());
    return typed(names, state_->imported());
  });
}

std::vector<std::string> Network::external_files() const {
  return guarded([&] { return state_->model.facts().external_files; });
}

std::vector<Diagnostic> Network::check(const Shapes& shapes) const {
  return guarded([&] {
    const ImportOptions options{.purpose = Purpose::check, .shapes = {shapes.begin(), shapes.end()}};
    return to_public(import_model(state_->model, options).diagnostics);
  });
}

void Network::save(const std::string& path) const {
  guarded([&] { edit::save_model(state_->model, path); });
}

void Network::rename_tensor(const std::string& from, const std::string& to) {
  guarded([&] {
    edit::Draft draft(state_->model);
    const Json step = Json::object({{"do", "rename_tensor"}, {"name", from}, {"to", to}});
    edit::apply_steps(draft, Json::array().push_back(step), nullptr);
    state_ = std::make_shared<State>(draft.model());
  });
  if (marks_.erase(from) > 0) marks_.insert(to);
}

}  // namespace cutaway::v1
