#pragma once

#include <compare>
#include <string>
#include <vector>

#include "ir/type.h"

namespace cutaway {

class Graph;
class Node;

// A handle to one result of a node.
class Value {
 public:
  Value() = default;
  Value(Node* node, int index) : node_(node), index_(index) {}

  explicit operator bool() const { return node_ != nullptr; }
  Node& node() const { return *node_; }
  int index() const { return index_; }
  Graph& graph() const;

  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return type().rank(); }
  const Size& dim(int64_t axis) const { return type().dim(axis); }  // A negative axis counts from the end.

  // The operator that produces it, if that is a T. Defined in ir/graph.h.
  template <class T>
  const T* as() const;
  Value operand(size_t position) const;  // Of the node that produces it.

  std::vector<Node*> readers() const;  // Each once.
  int use_count() const;               // Operands that are this value, plus graph outputs that are.
  bool is_output() const;
  std::string name() const;  // An ONNX tensor that it equals as it lies, or else "%12".

  bool operator==(const Value&) const = default;
  std::strong_ordering operator<=>(const Value& other) const;  // By age, so that ordered containers are repeatable.

 private:
  Node* node_ = nullptr;
  int index_ = 0;
};

using Values = std::vector<Value>;

}  // namespace cutaway
