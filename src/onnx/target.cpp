#include "onnx/target.h"

#include "ir/rewriter.h"
#include "ops/generate.h"

namespace cutaway::importer {

Datum Datum::sequence_of(Values items) {
  Datum datum(Kind::sequence);
  datum.items = std::move(items);
  return datum;
}

std::string to_string(const Datum& datum) {
  if (datum.kind == Datum::Kind::tensor) return to_string(datum.value.type());
  if (datum.kind == Datum::Kind::sequence) return formatted("a sequence of {}", datum.items.size());
  return datum.kind == Datum::Kind::none ? "an empty optional" : "?";
}

Value Target::local(Value x) {
  if (&x.graph() == &graph) return x;
  x = outer_->local(x);
  Value& copy = copies_[x];
  if (copy) return copy;
  if (x.as<Constant>() || x.as<Sizes>()) return copy = copy_node(x.node(), graph, {}).result();
  captures_.push_back(x);
  return copy = graph.emit(Input{x.name(), x.type()});
}

Datum Target::local(Datum datum) {
  if (datum.value) datum.value = local(datum.value);
  for (Value& item : datum.items) item = local(item);
  return datum;
}

Graph Target::finish() {
  const Rewriter remove_dead_nodes(graph);
  return std::move(graph);
}

}  // namespace cutaway::importer
