#include "cli/dla_report.h"

#include <algorithm>
#include <array>

#include "base/render.h"

namespace cutaway::cli {
namespace {

using tensorrt::Change;
using tensorrt::Device;
using tensorrt::Placement;
using tensorrt::Subgraph;
using Nodes = std::vector<const OnnxNode*>;

std::string span_of(const Nodes& nodes) {
  if (nodes.size() == 1) return nodes.front()->display_name();
  return formatted("{} ... {}", nodes.front()->display_name(), nodes.back()->display_name());
}

int64_t crossing_bytes(const tensorrt::DlaVerdict& verdict) {
  int64_t bytes = 0;
  for (const Subgraph& subgraph : verdict.subgraphs) bytes += subgraph.bytes_in + subgraph.bytes_out;
  return bytes;
}

Json names_json(const Nodes& nodes) {
  return Json::array(nodes, [](const OnnxNode* node) { return node->display_name(); });
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json placement_json(const Placement& placement) {
  return Json::object({{"node", placement.node->display_name()},
                       {"op_type", placement.node->op_type},
                       {"device", std::array{"dla", "gpu", "folded"}.at(static_cast<int>(placement.device))},
                       {"reason", text_or_null(placement.breach.reason)},
                       {"remedy", text_or_null(placement.breach.remedy)}});
}

}  // namespace

std::string describe_dla(const tensorrt::DlaVerdict& verdict) {
  const auto count = [&](Device device) {
    return counted(std::ranges::count(verdict.placements, device, &Placement::device), "node");
  };
  std::string text =
      formatted("Predicted in fp16: {} on the DLA in {}, and {} on the GPU. {} cross between them in each run.\n",
                count(Device::dla), counted(std::ssize(verdict.subgraphs), "subgraph"), count(Device::gpu),
                readable_bytes(crossing_bytes(verdict)));
  std::vector<TableRow> rows{{"subgraph", "nodes", "from the GPU", "to the GPU", "span"}};
  for (const Subgraph& subgraph : verdict.subgraphs) {
    rows.push_back({std::to_string(rows.size()), std::to_string(subgraph.nodes.size()),
                    readable_bytes(subgraph.bytes_in), readable_bytes(subgraph.bytes_out), span_of(subgraph.nodes)});
  }
  if (rows.size() > 1) text += '\n' + render_table(rows, "rrrr", "  ");

  rows = {{"take off the GPU", "how"}};
  for (const Change& change : verdict.changes) {
    rows.push_back(
        {span_of(change.nodes), change.remedies.empty() ? "no substitute is known" : joined(change.remedies, "; ")});
  }
  if (rows.size() > 1) text += "\nEach of these changes would merge subgraphs:\n" + render_table(rows, "", "  ");
  return text + '\n';
}

Json dla_json(const tensorrt::DlaVerdict& verdict) {
  std::vector<Placement> fallback = verdict.placements;
  std::erase_if(fallback, [](const Placement& each) { return each.device != Device::gpu; });
  const auto transfer_json = [](const Subgraph& each) {
    return Json::object({{"bytes_in", each.bytes_in}, {"bytes_out", each.bytes_out}});
  };
  const auto change_json = [](const Change& each) {
    return Json::object({{"nodes", names_json(each.nodes)}, {"remedies", each.remedies}});
  };
  return Json::object(
      {{"subgraphs", Json::array(verdict.subgraphs, [](const Subgraph& each) { return names_json(each.nodes); })},
       {"fallback", Json::array(fallback, placement_json)},
       {"nodes", Json::array(verdict.placements, placement_json)},
       {"transfers", Json::array(verdict.subgraphs, transfer_json)},
       {"crossing_bytes", crossing_bytes(verdict)},
       {"changes", Json::array(verdict.changes, change_json)}});
}

}  // namespace cutaway::cli
