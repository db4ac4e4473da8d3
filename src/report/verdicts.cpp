#include "report/verdicts.h"

#include <algorithm>
#include <map>

namespace cutaway::report {
namespace {

// Sums by name, and remembers the order in which names first came.
class Tally {
 public:
  size_t add(const std::string& name, double ms) {
    const auto [entry, is_new] = positions_.try_emplace(name, shares.size());
    if (is_new) shares.push_back({name});
    shares[entry->second].ms += ms;
    return entry->second;
  }

  std::vector<Share> shares;

 private:
  std::map<std::string, size_t> positions_;
};

std::vector<Share> nodes_in_order(const Report& report) {
  Tally tally;
  for (const Layer& layer : report.layers) {
    if (!layer.ms) continue;
    for (const std::string& node : layer.onnx_nodes)
      tally.add(node, *layer.ms / static_cast<double>(layer.onnx_nodes.size()));
  }
  return tally.shares;
}

}  // namespace

std::optional<Rates> rates_of(const Layer& layer, const Report& report) {
  if (!report.ceilings || !layer.bytes || layer.ms.value_or(0) <= 0) return std::nullopt;
  const Ceilings& ceilings = *report.ceilings;
  Rates rates =
      std::max({Rates{"launch", ceilings.launch_ms}, Rates{"memory", 1e3 * *layer.bytes / ceilings.bytes_per_s},
                Rates{"compute", 1e3 * layer.flops.value_or(0) / ceilings.flops_per_s}},
               [](const Rates& a, const Rates& b) { return a.floor_ms < b.floor_ms; });
  rates.efficiency = rates.floor_ms / *layer.ms;
  return rates;
}

std::vector<Share> time_by_node(const Report& report) {
  std::vector<Share> shares = nodes_in_order(report);
  std::ranges::stable_sort(shares, std::greater(), &Share::ms);
  return shares;
}

std::vector<Share> time_by_module(const Report& report) {
  constexpr size_t kDeepest = 16;
  Tally tally;
  std::map<std::vector<size_t>, size_t> tree;  // By the positions of a module's ancestors, and its own.
  for (const auto& [name, ms] : nodes_in_order(report)) {
    const auto recorded = report.node_modules.find(name);
    const std::string node = recorded == report.node_modules.end() ? name : recorded->second + "/";
    std::vector<size_t> path;
    for (size_t end = node.find('/', 1); end != std::string::npos && path.size() < kDeepest;
         end = node.find('/', end + 1)) {
      path.push_back(tally.add(node.substr(0, end), ms));
      tree[path] = path.back();
    }
  }
  std::vector<Share> shares;
  for (const auto& [path, position] : tree) shares.push_back(tally.shares[position]);
  return shares;
}

}  // namespace cutaway::report
