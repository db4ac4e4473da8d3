#include "viewer/comparison.h"

#include "analysis/model_diff.h"
#include "report/compare.h"

namespace cutaway::viewer {
namespace {

Json row_json(const ModelDifference& row) {
  const auto names = [](const std::string& name) {
    return name.empty() ? std::vector<std::string>() : std::vector{name};
  };
  return Json::object({{"change", to_string(row.change)},
                       {"name", row.subject == "node" ? row.name() : formatted("{} {}", row.subject, row.name())},
                       {"detail", joined(row.details, "; ")},
                       {"a", names(row.a)},
                       {"b", names(row.b)},
                       {"a_ms", nullptr},
                       {"b_ms", nullptr}});
}

}  // namespace

bool can_compare(const Document& a, const Document& b) {
  return a.id != b.id && ((a.report() && b.report()) || (a.has_model() && b.has_model()));
}

Json comparison_json(const Document& a, const Document& b) {
  if (a.report() && b.report()) return report::to_json(report::compare(*a.report(), *b.report())).set("of", "engine");
  return Json::object({{"of", "model"}, {"rows", Json::array(diff_models(a.model(), b.model()), row_json)}});
}

}  // namespace cutaway::viewer
