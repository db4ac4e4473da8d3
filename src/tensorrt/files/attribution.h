#pragma once

#include <map>
#include <string>
#include <vector>

#include "onnx/syntax.h"
#include "report/report.h"
#include "tensorrt/files/names.h"

namespace cutaway::tensorrt {

// Which of a model's nodes each of an engine's layers holds, as far as names tell.
class Attribution {
 public:
  Attribution(const OnnxGraph& graph, const std::vector<report::Layer>& layers, bool names_one_node);

  const std::vector<int>& nodes_of(size_t layer) const { return held_[layer]; }  // In the graph's order.
  int owner_of(int node) const { return owners_[node]; }                         // The first layer to hold it, or -1.
  int producer_of(const std::string& tensor) const;                              // A node, or -1.
  bool carries_data(const std::string& tensor) const;                            // It is no constant, and no size.
  bool carries_data(int node) const { return carries_data_[node]; }

 private:
  int find(const std::string& name, bool is_mangled) const;
  void hold(size_t layer, int node);
  void hold_with_ancestors(size_t layer, int node, int earliest);
  void take_range(size_t layer, const NodeRange& range);
  void take_kernel(size_t layer, const std::vector<KernelOp>& ops);
  void take_unnamed(size_t layer, const std::vector<report::Layer>& layers);
  std::vector<int> ready_for(size_t layer) const;

  const OnnxGraph& graph_;
  std::map<std::string, int> by_name_;
  std::map<std::string, int> by_mangled_name_;
  std::map<std::string, int> producers_;  // -1 for an input of the graph.
  std::vector<bool> carries_data_;
  std::vector<int> owners_;
  std::vector<std::vector<int>> held_;
};

}  // namespace cutaway::tensorrt
