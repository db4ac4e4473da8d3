#include "onnx/plugin_call.h"

#include <algorithm>

#include "onnx/syntax.h"
#include "ops/device_call.h"

namespace cutaway::importer {
namespace {

using Buffers = DeviceCall::Buffers;

// A plug-in's operator, with one node's attributes. It outlives the model.
class BoundOperator {
 public:
  BoundOperator(const Call& n, const CutawayOperator& plugin) : plugin_(plugin), node_(n.node()) {
    for (int position = 0; position < n.count(); ++position) is_given_.push_back(n.has(position));
    texts_.reserve(node_.attributes.size());
    for (const OnnxAttribute& attribute : node_.attributes) {
      using enum OnnxAttribute::Kind;
      const auto kind = attribute.kind;
      std::vector<const char*>& pointers = texts_.emplace_back();
      for (const std::string& each : attribute.texts) pointers.push_back(each.c_str());
      attributes_.push_back({attribute.name.c_str(), kind == integers || kind == reals || kind == texts ? 1 : 0,
                             static_cast<int32_t>(attribute.integers.size() + attribute.reals.size() + pointers.size()),
                             attribute.integers.data(), attribute.reals.data(), pointers.data()});
      if (kind == tensor || kind == graph || kind == type || kind == other) {
        throw n.unsupported(formatted("an attribute that is {}, as it comes from a plug-in", kind));
      }
    }
  }

  Types infer(const Types& inputs) const {
    Buffers buffers;
    for (const Type& type : inputs) buffers.push_back({type});
    std::vector<CutawayTensor> outputs(node_.outputs.size());
    invoke(plugin_.infer, buffers, outputs, nullptr);
    Types types;
    for (const CutawayTensor& output : outputs) {
      const std::optional<DType> dtype = dtype_from_onnx(output.type);
      const bool has_rank = output.rank >= 0 && output.rank <= CUTAWAY_PLUGIN_MAX_RANK;
      const Ints shape(output.shape, output.shape + (has_rank ? output.rank : 0));
      if (!dtype || !has_rank || std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
        throw Error(codes::invalid_model, "the plug-in for {} gave no valid type for output {}", node_.op_type,
                    types.size())
            .help("set the type, rank and shape of all {} outputs in its shape rule", outputs.size());
      }
      types.push_back({*dtype, to_shape(shape)});
    }
    return types;
  }

  std::vector<Tensor> on_host(std::vector<Tensor> inputs) const {
    if (!plugin_.run_cpu) {
      throw Error(codes::unsupported_operator, "the plug-in for {} has only a CUDA kernel", node_.op_type)
          .help("run with `--device cuda`, or give the plug-in a `run_cpu`");
    }
    Types types;
    Buffers from;
    for (Tensor& input : inputs) {
      input = input.aligned();
      from.push_back({types.emplace_back(input.dtype(), to_shape(input.shape())), input.data()});
    }
    std::vector<Tensor> outputs;
    Buffers to;
    for (const Type& type : infer(types))
      to.push_back({type, outputs.emplace_back(type.dtype, to_ints(type.shape)).data()});
    run(plugin_.run_cpu, from, to, nullptr);
    return outputs;
  }

  void run(CutawayFunction function, const Buffers& inputs, const Buffers& outputs, void* stream) const {
    std::vector<CutawayTensor> results;
    for (const DeviceCall::Buffer& output : outputs) results.push_back(described(output));
    invoke(function, inputs, results, stream);
  }

 private:
  static CutawayTensor described(const DeviceCall::Buffer& buffer) {
    if (buffer.type.rank() > CUTAWAY_PLUGIN_MAX_RANK) {
      throw Error(codes::too_large, "a plug-in takes at most {} axes, but gets {}", CUTAWAY_PLUGIN_MAX_RANK,
                  buffer.type);
    }
    CutawayTensor tensor{dtype_to_onnx(buffer.type.dtype), buffer.type.rank(), {}, buffer.data};
    std::ranges::copy(to_ints(buffer.type.shape), tensor.shape);
    return tensor;
  }

  void invoke(CutawayFunction function, const Buffers& given, std::vector<CutawayTensor>& outputs, void* stream) const {
    std::vector<CutawayTensor> inputs;
    auto next = given.begin();
    for (const bool is_given : is_given_) inputs.push_back(is_given ? described(*next++) : CutawayTensor{});
    const auto count = [](const auto& list) { return static_cast<int32_t>(list.size()); };
    const CutawayCall call{inputs.data(),      outputs.data(), attributes_.data(), count(inputs), count(outputs),
                           count(attributes_), stream};
    if (const char* message = function(&call)) {
      throw Error(codes::invalid_model, "the plug-in for {} failed: {}", node_.op_type, message)
          .help("give the node the operands and attributes that the plug-in takes, or correct the plug-in");
    }
  }

  CutawayOperator plugin_;
  OnnxNode node_;
  std::vector<bool> is_given_;
  std::vector<std::vector<const char*>> texts_;
  std::vector<CutawayAttribute> attributes_;
};

// A shape rule takes numbers. It is asked with two stand-ins for the symbols: a size that is the same both times is
// fixed, one that follows a single size of the inputs is that size, and any other is told by the run.
Types symbolic_types(Call& n, const BoundOperator& bound, const Values& operands) {
  Bindings small;
  Bindings large;
  Shape open;
  for (const Value operand : operands) {
    for (const Size& size : operand.shape()) {
      for (const std::string& symbol : size.symbols()) {
        small.set(symbol, 64);
        large.set(symbol, 4096);
      }
      if (!size.is_constant() && std::ranges::count(open, size) == 0) open.push_back(size);
    }
  }
  const auto probe = [&](const Bindings& bindings) {
    Types types;
    for (const Value operand : operands) types.push_back({operand.dtype(), substituted(operand.shape(), bindings)});
    return bound.infer(types);
  };
  if (open.empty()) return probe({});
  Types types;
  Types others;
  try {
    types = probe(small);
    others = probe(large);
  } catch (const Error&) {
    n.defer(*n.entry(0), /*needs_elements=*/false);  // The rule refuses the stand-ins, so it waits for real sizes.
  }
  for (size_t i = 0; i < types.size(); ++i) {
    for (int axis = 0; axis < std::min(types[i].rank(), others[i].rank()); ++axis) {
      Size& size = types[i].shape[axis];
      const auto follows = [&](const Size& given) {
        return given.substituted(small) == size && given.substituted(large) == others[i].dim(axis);
      };
      if (size == others[i].dim(axis)) continue;
      size = std::ranges::count_if(open, follows) == 1 ? *std::ranges::find_if(open, follows)
                                                       : n.graph().fresh_symbol("size");
    }
  }
  return types;
}

}  // namespace

Data call_plugin(Call& n, const CutawayOperator& plugin) {
  const auto bound = std::make_shared<const BoundOperator>(n, plugin);
  Values operands;
  for (int position = 0; position < n.count(); ++position) {
    if (n.has(position)) operands.push_back(n[position]);
  }
  HostCall call{n.op_type(), [bound](const std::vector<Tensor>& inputs) { return bound->on_host(inputs); },
                symbolic_types(n, *bound, operands)};
  if (const CutawayFunction kernel = plugin.run_cuda) {
    call.function = DeviceCall{[bound](const Types& inputs) { return bound->infer(inputs); }, call.function,
                               [bound, kernel](const Buffers& from, const Buffers& to, void* stream) {
                                 bound->run(kernel, from, to, stream);
                               }};
  }
  const Values results = n.graph().add(call, operands).results();
  return {results.begin(), results.end()};
}

}  // namespace cutaway::importer
