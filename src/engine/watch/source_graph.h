#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace cutaway {

// A graph as it was imported, seen as the ONNX tensors that it defines and what each is computed from.
class SourceGraph {
 public:
  // A tensor with a name, or a result of a dynamic node.
  struct Tensor {
    Value value;
    std::vector<std::string> names;  // Those that this graph defines: not those that it captures.
    std::vector<int> operands;       // The nearest such tensors upstream that are not constants.
    bool is_repeatable = true;       // Whether computing it again gives the same: not if it is random.
  };

  explicit SourceGraph(const Graph& graph, const SourceGraph* outer = nullptr);

  const Graph& graph() const { return graph_; }
  const std::vector<Tensor>& tensors() const { return tensors_; }  // In the model's order.
  int find(const std::string& name) const;                         // Its position, or -1.
  int find(Value value) const;

  // The graph of one branch, or of the body, of the dynamic node that has these origins. It may be null.
  const SourceGraph* nested(const Origins& origins, size_t branch) const;

  // Those of nested graphs too.
  void collect_names(std::vector<std::string>& computed, std::vector<std::string>& constants) const;

 private:
  bool is_visible(const std::string& name) const;
  void find_operands(Tensor& tensor) const;

  const Graph& graph_;
  const SourceGraph* outer_;
  std::vector<Tensor> tensors_;
  std::unordered_map<std::string, int> by_name_;
  std::map<Value, int> by_value_;
  std::map<std::pair<Origins, size_t>, std::unique_ptr<SourceGraph>> nested_;
};

}  // namespace cutaway
