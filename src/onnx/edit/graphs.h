#pragma once

#include <onnx/onnx_pb.h>

#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

#include "onnx/edit/draft.h"

// Walking and changing ONNX's graph messages.
namespace cutaway::edit {

using Names = std::unordered_set<std::string>;
using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

inline bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }
inline bool is(const onnx::NodeProto& node, std::string_view op) {
  return node.op_type() == op && is_standard(node.domain());
}
std::string display_name(const onnx::NodeProto& node);  // Its name, or else its first output.

template <class List>
auto* find_named(List& list, std::string_view name) {
  const auto found = std::ranges::find_if(list, [&](const auto& item) { return item.name() == name; });
  return found == list.end() ? nullptr : &*found;
}

// Returns how many went.
template <class List, class Predicate>
int erase_where(List& list, const Predicate& goes) {
  int kept = 0;
  for (int i = 0; i < list.size(); ++i) {
    if (!goes(list[i])) list.SwapElements(kept++, i);
  }
  const int erased = list.size() - kept;
  list.DeleteSubrange(kept, erased);
  return erased;
}

// The graph itself, then those nested in it at any depth.
void for_each_graph(onnx::GraphProto& graph, const std::function<void(onnx::GraphProto&)>& visit);

Names names_defined_in(const onnx::GraphProto& graph);
std::vector<std::string> reads_of(const onnx::NodeProto& node);     // With what its subgraphs take from outside.
Names names_read_in(const onnx::GraphProto& graph);                 // By its nodes and as its outputs.
Names downstream_of(const onnx::GraphProto& graph, Names tensors);  // The graph must be sorted.

void reroute(onnx::GraphProto& graph, const std::string& from, const std::string& to);  // The reads of nodes only.
void rename_tensor(onnx::GraphProto& graph, const std::string& from, const std::string& to);

// Moves as few nodes as it can, and returns whether any moved. Nodes in a cycle keep their order.
bool sort_graph(onnx::GraphProto& graph);

// Removes the weights among `candidates` that nothing reads, and returns their number.
int drop_unread_weights(onnx::GraphProto& graph, const Names& candidates);

// Sorts the graph, and removes the nodes and the weights that no output needs. Returns their numbers.
std::pair<int, int> remove_unused(onnx::GraphProto& graph);

void declare(onnx::ValueInfoProto& value, const Type& type);

// Gives the outputs and annotations among `tensors` their inferred types. Annotations that have none are removed.
void redeclare(Draft& draft, const Names& tensors);

void refer_to_file(onnx::TensorProto& tensor, const std::string& location, size_t offset, size_t length);

onnx::NodeProto& add_node(Nodes& nodes, const std::string& op, const std::vector<std::string>& inputs,
                          const std::string& output, const std::string& name);
void set_integer(onnx::NodeProto& node, const std::string& name, int64_t value);
void set_integers(onnx::NodeProto& node, const std::string& name, const Ints& values);
int64_t integer_of(const onnx::NodeProto& node, const std::string& name, int64_t otherwise);

// Null unless it is known.
const Type* type_of(const Imported& analysis, const std::string& tensor);
const Tensor* value_of(const Imported& analysis, const std::string& tensor);

}  // namespace cutaway::edit
