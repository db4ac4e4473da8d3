#include "backends/reference/backend.h"

#include <algorithm>

#include "base/codes.h"
#include "evaluate/cut.h"
#include "evaluate/evaluate.h"
#include "runtime/host_device.h"

namespace cutaway::reference {
namespace {

class HostStep final : public Step {
 public:
  HostStep(const Group& group, bool shares_memory) : shares_memory_(shares_memory), read_(group.inputs.size()) {
    const auto position_of = [&](Value value) { return std::ranges::find(group.inputs, value) - group.inputs.begin(); };
    Cut cut = cut_out(group.outputs.at(0).graph(), group.outputs, [&](Value value) {
      return !value.as<Constant>() && position_of(value) < std::ssize(group.inputs);
    });
    graph_ = std::move(cut.graph);
    for (const Value input : cut.inputs) {
      positions_.push_back(position_of(input));
      if (positions_.back() < read_.size()) read_[positions_.back()] = true;
    }
  }

  void run(const Launch& launch) const override {
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < positions_.size(); ++i) inputs.push_back(fetch(launch, i));
    std::vector<Tensor> outputs;
    try {
      outputs = evaluate(graph_, inputs);
    } catch (const Error& error) {
      if (error.primary().code.name != codes::index_out_of_range.name) throw;
      launch.stream.wait();
      *launch.stream.fault_word() = launch.fault_code;
      for (const Output& output : graph_.outputs()) outputs.push_back(zeros(output.value.type()));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].count() > 0) launch.stream.upload(launch.outputs[i], outputs[i].data(), outputs[i].bytes());
    }
  }

  bool reads_input(int position) const override { return read_[position]; }
  bool runs_on_host() const override { return !shares_memory_; }
  int kernel_count() const override { return shares_memory_ ? 1 : 0; }

 private:
  static Tensor zeros(const Type& type) { return Tensor::filled(type.dtype, to_ints(type.shape), 0); }

  Tensor fetch(const Launch& launch, size_t input) const {
    const Type& type = graph_.inputs()[input].type();
    // The group does not list what it provably never reads, such as the part of a concatenation that is sliced off.
    if (positions_[input] == read_.size() || type.bytes() == 0) return zeros(type);
    auto* address = static_cast<std::byte*>(launch.inputs[positions_[input]]);
    if (shares_memory_) return {type.dtype, to_ints(type.shape), Memory(Memory(), address)};
    Tensor tensor(type.dtype, to_ints(type.shape));
    launch.stream.download(tensor.data(), address, tensor.bytes());
    return tensor;
  }

  bool shares_memory_;
  Graph graph_;
  std::vector<size_t> positions_;  // Of the graph's inputs, among the group's.
  std::vector<bool> read_;
};

class ReferenceBackend final : public Backend {
 public:
  bool keeps_whole(const Node& /*composite*/) const override { return true; }
  bool reads_in_place(const Node& /*anchor*/, int /*operand*/, const View& /*view*/) const override { return true; }

  Device& device() override { return *device_; }
  std::string fingerprint() const override { return "reference"; }
  std::vector<Tactic> tactics(const Group& group) override {
    return {{"reference", [this, &group](WeightStore& /*weights*/) { return make_host_step(group, *device_); }}};
  }

 private:
  std::unique_ptr<Device> device_ = make_host_device("reference", "the reference evaluator");
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend(const BackendOptions& /*options*/) {
  return std::make_unique<ReferenceBackend>();
}

std::unique_ptr<Step> make_host_step(const Group& group, const Device& device) {
  return std::make_unique<HostStep>(group, device.is_host());
}

}  // namespace cutaway::reference
