#pragma once

#include <map>
#include <memory>

#include "ir/graph.h"
#include "onnx/knowledge.h"

namespace cutaway::importer {

// What an ONNX name stands for. Sequences and optionals end at the import: the graph holds only tensors.
struct Datum {
  // `unknown` follows a fault, and keeps its readers quiet. `none` is an operand left out, or an empty optional.
  enum class Kind : uint8_t { unknown, none, tensor, sequence };

  Datum(Kind what = Kind::unknown) : kind(what) {}
  Datum(Value tensor) : kind(tensor ? Kind::tensor : Kind::none), value(tensor) {}
  static Datum sequence_of(Values items);

  Kind kind;
  Value value;
  Values items;
};

using Data = std::vector<Datum>;

std::string to_string(const Datum& datum);  // Its type.

// A graph that is being built: the model's own, or a branch or a loop body within `outer`.
class Target {
 public:
  Target() = default;
  explicit Target(Target& outer) : graph(outer.graph.shared_provenance()), outer_(&outer) {
    graph.set_current_origins(outer.graph.current_origins());
  }

  // The same value in this graph. One from further out becomes an input, unless it is a constant.
  Value local(Value x);
  Datum local(Datum datum);
  const Values& captures() const { return captures_; }  // Values of the outer graph, one for each such input.

  Graph finish();  // Gives up the graph, less its dead nodes.

  Graph graph;
  Knowledge known;

 private:
  Target* outer_ = nullptr;
  Values captures_;
  std::map<Value, Value> copies_;
};

}  // namespace cutaway::importer
