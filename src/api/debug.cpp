#include "api/access.h"
#include "engine/names.h"
#include "onnx/source.h"

namespace cutaway::v1 {
namespace {

// Those of subgraphs too.
std::vector<std::string> select_tensors(const Model& model, const std::string& pattern) {
  std::vector<std::string> names;
  for (const OnnxGraph* graph : graphs_within(model.source().syntax.graph)) {
    for (const OnnxValue& input : graph->inputs) names.push_back(input.name);
    for (const StoredTensor& weight : graph->initializers) names.push_back(weight.name);
    for (const OnnxNode& node : graph->nodes) names.insert(names.end(), node.outputs.begin(), node.outputs.end());
  }
  std::erase(names, "");
  std::vector<std::string> selected;
  for (const size_t at : guarded([&] { return select_names(names, {pattern}, "tensor"); }))
    selected.push_back(names[at]);
  return selected;
}

Tensor owned(const std::string& name, const cutaway::Tensor& host) {
  const auto kept = std::make_shared<cutaway::Tensor>(host);
  return {name, to_public(host.dtype()), host.shape(), kept->data(), kHost, kept};
}

template <class Use>
auto with_context(const Context& context, const Use& use) {
  auto& state = Access::state(context);
  const std::scoped_lock lock(state.mutex);
  return guarded([&] { return use(state.context); });
}

}  // namespace

void Network::mark_debug(const std::string& tensor) {
  for (const std::string& name : select_tensors(state_->model, tensor)) marks_.insert(name);
}

void Network::unmark_debug(const std::string& tensor) {
  for (const std::string& name : select_tensors(state_->model, tensor)) marks_.erase(name);
}

bool Network::is_debug_tensor(const std::string& tensor) const { return marks_.contains(tensor); }

void Context::set_debug_listener(DebugListener listener) {
  const auto forward = [listener, gpu = state_->gpu](const cutaway::DebugTensor& tensor) {
    const TensorView value{tensor.name, to_public(tensor.dtype), tensor.shape, tensor.address,
                           tensor.is_on_host ? kHost : gpu};
    call_back(listener, DebugTensor{.value = value,
                                    .stream = tensor.stream,
                                    .node = tensor.node ? tensor.node->name : "",
                                    .is_exposed = tensor.is_exposed,
                                    .to_host = [&tensor] { return owned(tensor.name, guarded(tensor.read)); }});
  };
  with_context(*this, [&](cutaway::Context& context) {
    context.set_debug_listener(listener ? cutaway::DebugListener(forward) : nullptr);
  });
}

std::vector<std::string> Context::watch(const std::vector<std::string>& tensors) {
  return with_context(*this, [&](cutaway::Context& context) { return context.watch(tensors); });
}

void Context::set_tensor_debug_state(const std::string& tensor, bool is_on) {
  with_context(*this, [&](cutaway::Context& context) { context.set_tensor_debug_state(tensor, is_on); });
}

void Context::set_all_tensors_debug_state(bool is_on) {
  with_context(*this, [&](cutaway::Context& context) { context.set_all_tensors_debug_state(is_on); });
}

void Context::set_unfused_tensors_debug_state(bool is_on) {
  with_context(*this, [&](cutaway::Context& context) { context.set_unfused_tensors_debug_state(is_on); });
}

bool Context::debug_state(const std::string& tensor) const {
  return with_context(*this, [&](cutaway::Context& context) { return context.debug_state(tensor); });
}

}  // namespace cutaway::v1
