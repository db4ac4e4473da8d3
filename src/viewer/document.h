#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "onnx/model.h"
#include "report/report.h"

namespace cutaway::viewer {

// What one tab of the page shows: a model with its history of edits, a report, or both.
class Document {
 public:
  int64_t id = 0;
  std::string title;
  std::string path;                       // Where Save writes. Empty until the user has named a file.
  std::string target;                     // What the model is checked for, besides ONNX's own rules.
  std::vector<std::string> report_files;  // What the report was read from.

  bool has_model() const { return !revisions_.empty(); }
  const Model& model() const;  // Throws if there is none.
  int64_t revision() const { return has_model() ? revisions_[position_].serial : 0; }

  void commit(Model model, std::string edit);  // Forgets what was undone.
  void undo();
  void redo();
  void mark_saved() { saved_ = revision(); }
  bool is_unsaved() const { return revision() != saved_; }

  // `revision` is that of the model which was measured.
  void set_report(report::Report report, int64_t revision);
  void set_errors(Json errors, Diagnostics findings, int64_t revision);
  const std::optional<report::Report>& report() const { return report_; }

  Json to_json() const;  // Runs the checker.

 private:
  struct Revision {
    Model model;
    std::string edit;  // What led to it.
    int64_t serial = 0;
  };

  std::vector<Revision> revisions_;
  size_t position_ = 0;
  int64_t serials_ = 0;
  int64_t saved_ = 0;

  std::optional<report::Report> report_;
  int64_t reported_ = 0;
  Json errors_ = Json::array();
  Diagnostics findings_;
  int64_t debugged_ = 0;
};

}  // namespace cutaway::viewer
