#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/op.h"
#include "ir/origins.h"
#include "ir/value.h"

namespace cutaway {

struct Input {
  static constexpr std::string_view name = "input";
  static constexpr Role role = Role::source;
  std::string tensor;
  Type type;

  void fields(Fields& f) {
    f("", tensor);
    f("", type);
  }
  Type infer(const Operands& /*in*/) const { return type; }
};

struct Constant {
  static constexpr std::string_view name = "constant";
  static constexpr Role role = Role::source;
  Tensor tensor;

  void fields(Fields& f) const { f("", tensor); }
  Type infer(const Operands& /*in*/) const { return {tensor.dtype(), to_shape(tensor.shape())}; }
};

// Says that a result still equals a tensor of the ONNX model, once `views` are applied to it in order.
struct Alias {
  int result = 0;
  std::string tensor;
  std::vector<Op> views;
};

class Node {
 public:
  const Op& op() const { return op_; }
  const Values& operands() const { return operands_; }
  const Types& types() const { return types_; }
  const Origins& origins() const { return origins_; }
  const std::vector<Alias>& aliases() const { return aliases_; }
  const std::vector<Node*>& users() const { return users_; }  // Once for each operand that is a result of this node.
  Graph& graph() const { return *graph_; }
  int id() const { return id_; }  // Unique in its graph, below Graph::id_limit(), and rising with age.
  bool is_erased() const { return erased_; }

  Value result(int index = 0) const { return {const_cast<Node*>(this), index}; }
  Values results() const;

 private:
  friend class Graph;
  friend class Rewriter;
  friend class Value;
  explicit Node(Op op) : op_(std::move(op)) {}

  Op op_;
  Values operands_;
  Types types_;
  Origins origins_;
  std::vector<Alias> aliases_;
  std::vector<Node*> users_;
  std::vector<int> outputs_;  // The positions of its results among the graph's outputs.
  Graph* graph_ = nullptr;
  int id_ = 0;
  bool erased_ = false;
};

struct Output {
  std::string tensor;
  Value value;
};

// A dataflow graph. Anyone may add nodes; only a Rewriter changes or removes them.
class Graph {
 public:
  explicit Graph(std::shared_ptr<Provenance> provenance = std::make_shared<Provenance>());
  Graph(Graph&& other) noexcept;  // Nodes stay where they are, so handles to them stay valid.
  Graph& operator=(Graph&& other) noexcept;
  ~Graph();

  Value add_input(const std::string& tensor, const Type& type);
  void add_output(const std::string& tensor, Value value);
  void add_alias(Value value, std::string tensor, std::vector<Op> views = {});

  // Adds a node with the current origins, after running its type rule, which may throw.
  Node& add(const Op& op, Values operands);
  Value emit(const Op& op, Values operands = {}) { return add(op, std::move(operands)).result(); }
  void set_current_origins(Origins origins) { current_origins_ = std::move(origins); }
  const Origins& current_origins() const { return current_origins_; }

  Size fresh_symbol(std::string_view hint);  // For a size that only a dynamic node can tell.

  const Values& inputs() const { return inputs_; }
  const std::vector<Output>& outputs() const { return outputs_; }
  int id_limit() const { return static_cast<int>(nodes_.size()); }
  Provenance& provenance() const { return *provenance_; }
  const std::shared_ptr<Provenance>& shared_provenance() const { return provenance_; }

  // The live nodes in an order to run them in: inputs; each dynamic node, oldest first, after what it needs; the rest.
  std::vector<Node*> nodes() const;

 private:
  friend class Rewriter;

  std::vector<std::unique_ptr<Node>> nodes_;
  Values inputs_;
  std::vector<Output> outputs_;
  Origins current_origins_;
  std::shared_ptr<Provenance> provenance_;
};

template <class T>
const T* Value::as() const {
  return node_->op().template as<T>();
}

// Adds a copy of `node` to `graph`, on new operands, with its origins and aliases and with `bindings` substituted.
// If the type rule fails for these sizes, the Error names the ONNX node.
Node& copy_node(const Node& node, Graph& graph, Values operands, const Bindings& bindings = {});

// A copy with `bindings` substituted, whose provenance continues this one's. Every type rule runs again.
Graph specialise(const Graph& graph, const Bindings& bindings);

// Throws an internal error unless types, uses and origins are all consistent.
void verify(const Graph& graph);

std::string to_string(const Graph& graph);

}  // namespace cutaway
