#include "viewer/document.h"

#include "analysis/fix_for.h"
#include "base/codes.h"
#include "base/render.h"
#include "report/json.h"
#include "viewer/model_json.h"

namespace cutaway::viewer {
namespace {

constexpr size_t kMostRevisions = 200;

Json placement_json(const tensorrt::DlaVerdict& verdict) {
  Json list = Json::array();
  for (const auto& [node, device, breach] : verdict.placements) {
    if (device == tensorrt::Device::none) continue;
    const char* name = device == tensorrt::Device::dla ? "DLA" : "GPU";
    list.push_back(Json::object({{"node", node->display_name()}, {"device", name}, {"reason", breach.reason}}));
  }
  return list;
}

}  // namespace

const Model& Document::model() const {
  if (!has_model()) throw Error(codes::usage, "`{}` has no model", title).help("drop its ONNX file on the page");
  return revisions_[position_].model;
}

void Document::commit(Model model, std::string edit) {
  if (has_model()) revisions_.erase(revisions_.begin() + static_cast<ptrdiff_t>(position_) + 1, revisions_.end());
  if (revisions_.size() == kMostRevisions) revisions_.erase(revisions_.begin());
  revisions_.push_back({std::move(model), std::move(edit), ++serials_});
  position_ = revisions_.size() - 1;
}

void Document::undo() { position_ -= position_ > 0 ? 1 : 0; }

void Document::redo() { position_ += position_ + 1 < revisions_.size() ? 1 : 0; }

void Document::set_report(report::Report report, int64_t revision) {
  report_ = std::move(report);
  reported_ = revision;
}

void Document::set_errors(Json errors, Diagnostics findings, int64_t revision) {
  errors_ = std::move(errors);
  findings_ = std::move(findings);
  debugged_ = revision;
}

Json Document::to_json() const {
  const bool has_errors = has_model() && debugged_ == revision();
  Json json = Json::object({{"id", id},
                            {"title", title},
                            {"target", target},
                            {"errors", has_errors ? errors_ : Json::array()},
                            {"placement", Json::array()},
                            {"path", path.empty() ? Json() : Json(path)},
                            {"unsaved", is_unsaved()},
                            {"stale", report_ && reported_ != revision()},
                            {"undo", position_ > 0 ? Json(revisions_[position_].edit) : Json()},
                            {"redo", position_ + 1 < revisions_.size() ? Json(revisions_[position_ + 1].edit) : Json()},
                            {"model", nullptr}});
  json.set("report", report_ ? report::to_json(*report_) : Json());
  if (!has_errors && reported_ == revision() && report_) json.set("errors", json["report"]["errors"]);

  Diagnostics diagnostics;
  if (has_model()) {
    const Imported analysis = import_model(model(), {.purpose = Purpose::check, .keep_types = true});
    const Checked checked = check_model(model(), analysis, options_for_target(target));
    if (checked.dla) json.set("placement", placement_json(*checked.dla));
    json.set("model", model_json(model(), analysis));
    // A blank page has no outputs yet, and needs no telling.
    if (!model().source().syntax.graph.nodes.empty() || !path.empty()) diagnostics = checked.diagnostics;
  }
  const auto add = [&](const Diagnostics& more) {
    for (const Diagnostic& finding : more) {
      if (std::ranges::count(diagnostics, finding.message, &Diagnostic::message) == 0) diagnostics.push_back(finding);
    }
  };
  if (report_ && reported_ == revision()) add(report_->diagnostics);
  if (has_errors) add(findings_);
  json.set("diagnostics", Json::array(diagnostics, cutaway::to_json));
  return json;
}

}  // namespace cutaway::viewer
