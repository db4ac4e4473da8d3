#include "report/compare.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "base/render.h"
#include "report/text.h"

namespace cutaway::report {
namespace {

// A node in more layers than this, such as a shared constant, would tie half the model together.
constexpr size_t kMostLayersOfNode = 4;

class Partition {
 public:
  explicit Partition(size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  size_t first_of(size_t item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }
  void join(size_t a, size_t b) {
    a = first_of(a);
    b = first_of(b);
    parents_[std::max(a, b)] = std::min(a, b);
  }

 private:
  std::vector<size_t> parents_;
};

using Layers = std::vector<const Layer*>;

std::string distinct(const Layers& layers, std::string Layer::* field) {
  std::set<std::string> values;
  for (const Layer* layer : layers) values.insert(layer->*field);
  values.erase("");
  return joined(values, ", ");
}

std::string differences(const Layers& a, const Layers& b) {
  Names found;
  if (a.size() != b.size()) found.push_back(formatted("{} -> {}", counted(std::ssize(a), "layer"), b.size()));
  for (const auto field : {&Layer::precision, &Layer::device, &Layer::type, &Layer::tactic}) {
    const std::string first = distinct(a, field);
    const std::string second = distinct(b, field);
    if (!first.empty() && !second.empty() && first != second) found.push_back(first + " -> " + second);
  }
  return joined(found, "; ");
}

void fill(const Layers& layers, Names& names, std::optional<double>& ms) {
  for (const Layer* layer : layers) {
    names.push_back(layer->name);
    if (layer->ms) ms = ms.value_or(0) + *layer->ms;
  }
}

Match match(const Layers& a, const Layers& b) {
  Match row{.name = (a.empty() ? b : a).front()->name};
  fill(a, row.a, row.a_ms);
  fill(b, row.b, row.b_ms);
  if (!a.empty() && !b.empty()) row.detail = differences(a, b);
  row.change = a.empty() ? "added" : b.empty() ? "removed" : row.detail.empty() ? "same" : "changed";
  return row;
}

double change_ms(const Match& row) { return row.b_ms.value_or(0) - row.a_ms.value_or(0); }

std::string time_text(const std::optional<double>& ms) { return ms ? readable_milliseconds(*ms) : "-"; }

}  // namespace

std::optional<double> Comparison::slowdown_percent() const {
  if (a_ms.value_or(0) <= 0 || !b_ms) return std::nullopt;
  return 100 * (*b_ms / *a_ms - 1);
}

Comparison compare(const Report& a, const Report& b) {
  Layers all;
  std::map<std::string, std::array<std::vector<size_t>, 2>> holders;
  for (const int side : {0, 1}) {
    for (const Layer& layer : (side == 0 ? a : b).layers) {
      for (const std::string& key : layer.onnx_nodes.empty() ? Names{layer.name} : layer.onnx_nodes) {
        holders[key][side].push_back(all.size());
      }
      all.push_back(&layer);
    }
  }
  Partition partition(all.size());
  for (const auto& [key, sides] : holders) {
    if (sides[0].empty() || sides[1].empty()) continue;
    if (sides[0].size() == sides[1].size()) {
      for (size_t i = 0; i < sides[0].size(); ++i) partition.join(sides[0][i], sides[1][i]);
    } else if (std::max(sides[0].size(), sides[1].size()) <= kMostLayersOfNode) {
      for (const std::vector<size_t>& side : sides) {
        for (const size_t layer : side) partition.join(sides[0][0], layer);
      }
    }
  }

  std::map<size_t, std::array<Layers, 2>> parts;
  for (size_t i = 0; i < all.size(); ++i) parts[partition.first_of(i)][i < a.layers.size() ? 0 : 1].push_back(all[i]);
  Comparison comparison;
  for (const auto& [first, sides] : parts) comparison.rows.push_back(match(sides[0], sides[1]));
  const bool by_layers = !(a.compute.typical() && b.compute.typical()) && a.layers_ms() && b.layers_ms();
  comparison.a_ms = by_layers ? a.layers_ms() : a.total_ms();
  comparison.b_ms = by_layers ? b.layers_ms() : b.total_ms();
  return comparison;
}

Json to_json(const Comparison& comparison) {
  const auto row_json = [](const Match& row) {
    return Json::object({{"change", row.change},
                         {"name", row.name},
                         {"detail", row.detail},
                         {"a", row.a},
                         {"b", row.b},
                         {"a_ms", row.a_ms},
                         {"b_ms", row.b_ms}});
  };
  return Json::object({{"kind", "reports"},
                       {"a_ms", comparison.a_ms},
                       {"b_ms", comparison.b_ms},
                       {"slowdown_percent", comparison.slowdown_percent()},
                       {"rows", Json::array(comparison.rows, row_json)}});
}

std::string to_text(const Comparison& comparison, bool in_full) {
  constexpr size_t kMostRows = 25;
  std::vector<Match> rows = comparison.rows;
  if (!in_full) {
    std::erase_if(rows, [](const Match& row) { return row.change == "same" && change_ms(row) == 0; });
    std::ranges::stable_sort(rows, std::greater(), [](const Match& row) { return std::abs(change_ms(row)); });
  }
  const size_t hidden = in_full ? 0 : rows.size() - std::min(rows.size(), kMostRows);
  rows.resize(rows.size() - hidden);

  std::vector<TableRow> table{{"first", "second", "change", "layer", ""}};
  for (const Match& row : rows) {
    const double change = change_ms(row);
    table.push_back({time_text(row.a_ms), time_text(row.b_ms),
                     change == 0 ? "" : (change < 0 ? "-" : "+") + readable_milliseconds(std::abs(change)),
                     shortened(row.name, in_full ? 1000 : 60),
                     row.change == "changed" ? shortened(row.detail, in_full ? 1000 : 70)
                     : row.change == "same"  ? ""
                                             : std::string(row.change)});
  }
  std::string text = rows.empty() ? "no layer differs\n" : render_table(table, "rrr");
  if (hidden > 0) text += formatted("and {} more, which --all shows\n", hidden);
  if (const std::optional<double> percent = comparison.slowdown_percent()) {
    text +=
        formatted("\none run: {} -> {} ({:+.1f}%)\n", time_text(comparison.a_ms), time_text(comparison.b_ms), *percent);
  }
  return text;
}

}  // namespace cutaway::report
