#include "ir/graph.h"

#include <algorithm>

#include "base/codes.h"

namespace cutaway {
namespace {

constexpr int kMostAxes = 64;

// Every value passes through here, so that later arithmetic on its sizes and strides cannot overflow.
void require_possible(const Type& type) {
  if (type.rank() > kMostAxes) {
    throw Error(codes::too_large, "a tensor has {} axes, and the limit is {}", type.rank(), kMostAxes)
        .help("merge neighbouring axes, with a Reshape");
  }
  Ints known;
  for (const Size& size : type.shape) {
    if (size.is_constant()) known.push_back(size.value());
  }
  if (std::ranges::any_of(known, [](int64_t size) { return size < 0; })) {
    throw Error(codes::shape_mismatch, "the shape {} has a negative size", type.shape);
  }
  product(known);
}

}  // namespace

Graph& Value::graph() const { return node_->graph(); }
const Type& Value::type() const { return node_->types()[index_]; }
Value Value::operand(size_t position) const { return node_->operands().at(position); }

std::vector<Node*> Value::readers() const {
  std::vector<Node*> readers = node_->users();
  std::ranges::sort(readers, {}, &Node::id);
  readers.erase(std::ranges::unique(readers).begin(), readers.end());
  if (node_->types().size() > 1) {
    std::erase_if(readers, [&](const Node* user) { return std::ranges::count(user->operands(), *this) == 0; });
  }
  return readers;
}

int Value::use_count() const {
  int64_t uses = std::ranges::count(node_->outputs_, *this, [&](int at) { return graph().outputs()[at].value; });
  if (node_->types().size() == 1) return static_cast<int>(uses + std::ssize(node_->users()));
  for (const Node* reader : readers()) uses += std::ranges::count(reader->operands(), *this);
  return static_cast<int>(uses);
}

bool Value::is_output() const {
  return std::ranges::any_of(node_->outputs_, [&](int at) { return graph().outputs()[at].value == *this; });
}

std::string Value::name() const {
  for (const Alias& alias : node_->aliases()) {
    if (alias.result == index_ && alias.views.empty()) return alias.tensor;
  }
  return index_ == 0 ? formatted("%{}", node_->id()) : formatted("%{}.{}", node_->id(), index_);
}

std::strong_ordering Value::operator<=>(const Value& other) const {
  return std::pair(node_ ? node_->id() : -1, index_) <=> std::pair(other.node_ ? other.node_->id() : -1, other.index_);
}

Values Node::results() const {
  Values values;
  for (int index = 0; index < std::ssize(types_); ++index) values.push_back(result(index));
  return values;
}

Graph::Graph(std::shared_ptr<Provenance> provenance) : provenance_(std::move(provenance)) {}
Graph::Graph(Graph&& other) noexcept { *this = std::move(other); }
Graph::~Graph() = default;

Graph& Graph::operator=(Graph&& other) noexcept {
  nodes_ = std::move(other.nodes_);
  inputs_ = std::move(other.inputs_);
  outputs_ = std::move(other.outputs_);
  current_origins_ = std::move(other.current_origins_);
  provenance_ = std::move(other.provenance_);
  for (const auto& node : nodes_) node->graph_ = this;
  return *this;
}

Value Graph::add_input(const std::string& tensor, const Type& type) {
  const Value value = emit(Input{tensor, type});
  add_alias(value, tensor);
  return value;
}

void Graph::add_output(const std::string& tensor, Value value) {
  value.node().outputs_.push_back(static_cast<int>(outputs_.size()));
  outputs_.push_back({tensor, value});
}

void Graph::add_alias(Value value, std::string tensor, std::vector<Op> views) {
  ensure(&value.graph() == this, "`{}` is a value of another graph", tensor);
  value.node().aliases_.push_back({value.index(), std::move(tensor), std::move(views)});
}

Node& Graph::add(const Op& op, Values operands) {
  for (const Value operand : operands) {
    ensure(operand && &operand.graph() == this && !operand.node().erased_, "{} reads a stale value", op.name());
  }
  std::unique_ptr<Node> node(new Node(op));
  node->types_ = op.infer(operands);
  for (const Type& type : node->types_) require_possible(type);
  node->operands_ = std::move(operands);
  node->origins_ = current_origins_;
  node->graph_ = this;
  node->id_ = id_limit();
  for (const Value operand : node->operands_) operand.node().users_.push_back(node.get());
  if (op.is<Input>()) inputs_.push_back(node->result());
  return *nodes_.emplace_back(std::move(node));
}

Size Graph::fresh_symbol(std::string_view hint) {
  return Size::symbol(formatted("_{}{}", hint, provenance_->generated_symbols++));
}

std::vector<Node*> Graph::nodes() const {
  std::vector<Node*> order;
  std::vector<bool> seen(nodes_.size());
  std::vector<std::pair<Node*, size_t>> path;  // Explicit, since graphs can be deeper than the stack.
  const auto enter = [&](Node& node) {
    if (!seen[node.id()]) path.emplace_back(&node, 0);
    seen[node.id()] = true;
  };
  const auto visit = [&](Node& root) {
    for (enter(root); !path.empty();) {
      auto& [node, next] = path.back();
      if (next < node->operands().size()) {
        enter(node->operands()[next++].node());
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  };
  for (const Value input : inputs_) visit(input.node());
  for (const auto& node : nodes_) {
    if (!node->erased_ && node->op().role() == Role::dynamic) visit(*node);
  }
  for (const Output& output : outputs_) visit(output.value.node());
  return order;
}

}  // namespace cutaway
