#include "engine/watch/taps.h"

#include <algorithm>
#include <cstring>

#include "evaluate/evaluate.h"
#include "ops/builder.h"

namespace cutaway {
namespace {

// Whether its result can be had from its operand with no arithmetic.
bool only_rearranges(const Node& node) {
  const auto* conversion = node.op().as<Cast>();
  if (conversion) return conversion->to == DType::f32 && is_half(node.operands()[0].dtype());
  return node.op().role() == Role::view || node.op().is<Slice>();
}

}  // namespace

std::map<int, Tap> find_taps(const CompiledPlan& plan, const SourceGraph& source) {
  std::vector<int> writers(plan.buffers.size(), -1);
  for (int layer = 0; layer < std::ssize(plan.layers); ++layer) {
    for (const int buffer : plan.layers[layer].outputs) writers[buffer] = layer;
  }
  std::map<int, Tap> taps;
  for (const Node* node : plan.graph.nodes()) {
    for (const Alias& alias : node->aliases()) {
      Value value = node->result(alias.result);
      std::vector<Op> views = alias.views;
      for (; !plan.buffer_of.contains(value) && only_rearranges(value.node()); value = value.operand(0)) {
        views.insert(views.begin(), value.node().op());
      }
      const int tensor = source.find(alias.tensor);
      if (tensor < 0 || !plan.buffer_of.contains(value) || value.as<Constant>()) continue;
      const int buffer = plan.buffer_of.at(value);
      taps.try_emplace(tensor, Tap{buffer, writers[buffer], value.type(), std::move(views)});
    }
  }
  return taps;
}

Graph view_graph(const Type& stored, const std::vector<Op>& views, DType dtype, const Bindings& bindings) {
  Graph graph;
  Value value = graph.add_input("stored", stored);
  for (const Op& view : views) {
    if (!view.is<Cast>()) value = graph.emit(view.substituted(bindings), {value});
  }
  graph.add_output("tensor", cast(value, dtype));
  return graph;
}

void write_through(const Tap& tap, const Tensor& values, Tensor& stored, const Bindings& bindings) {
  const Tensor fresh = values.converted(stored.dtype());
  if (std::ranges::all_of(tap.views, [](const Op& view) { return view.is<Reshape>() || view.is<Cast>(); })) {
    ensure(fresh.count() == stored.count(), "{} cannot take the place of {}", fresh, stored);
    std::memcpy(stored.data(), fresh.data(), fresh.bytes());
    return;
  }
  const Tensor numbers = evaluate(Iota{DType::i64, stored.count()}, {})[0].reshaped(stored.shape());
  const Tensor places =
      evaluate(view_graph({DType::i64, tap.stored.shape}, tap.views, DType::i64, bindings), {numbers})[0];
  ensure(fresh.count() == places.count(), "{} cannot take the place of {}", fresh, places);
  const size_t bytes = byte_size(stored.dtype());
  for (int64_t i = 0; i < places.count(); ++i) {
    std::memcpy(stored.data() + places.data<int64_t>()[i] * bytes, fresh.data() + i * bytes, bytes);
  }
}

}  // namespace cutaway
