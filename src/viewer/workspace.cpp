#include "viewer/workspace.h"

#include <filesystem>

#include "analysis/edit.h"
#include "analysis/inputs.h"
#include "base/codes.h"
#include "base/environment.h"
#include "onnx/edit/steps.h"
#include "viewer/comparison.h"
#include "viewer/model_json.h"
#include "viewer/opening.h"

namespace cutaway::viewer {
namespace {

namespace fs = std::filesystem;

constexpr int kVersion = 1;

std::string text_of(const Json& json, std::string_view key) { return json[key].string().value_or(""); }

}  // namespace

Workspace::Workspace(const std::vector<std::string>& paths) {
  for (Document& document : open_documents(paths)) add(std::move(document));
}

Json Workspace::call(const std::string& method, const Json& parameters) {
  static const std::map<std::string, Json (Workspace::*)(const Json&)> methods = {
      {"workspace", &Workspace::workspace},
      {"document", &Workspace::document},
      {"create", &Workspace::create},
      {"open", &Workspace::open},
      {"close", &Workspace::close},
      {"edit", &Workspace::edit},
      {"transform", &Workspace::transform},
      {"undo", &Workspace::undo},
      {"redo", &Workspace::redo},
      {"save", &Workspace::save},
      {"retarget", &Workspace::retarget},
      {"operators", &Workspace::operators},
      {"statistics", &Workspace::statistics},
      {"compare", &Workspace::compare},
      {"start", &Workspace::start},
      {"job", &Workspace::job},
      {"cancel", &Workspace::cancel},
  };
  const auto found = methods.find(method);
  if (found == methods.end())
    throw Error(codes::usage, "the server has no method `{}`", method).help("reload the page");
  const std::lock_guard lock(mutex_);
  if (first_answer_.valid()) {
    std::future<Json> prepared = std::move(first_answer_);
    if (method == "workspace") return prepared.get();
    prepared.wait();
  }
  return (this->*found->second)(parameters);
}

void Workspace::expect_page() {
  const std::lock_guard lock(mutex_);
  first_answer_ = std::async(std::launch::async, [this] { return workspace({}); });
}

Workspace::Upload Workspace::begin_upload(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const std::string folder = new_folder();
  const std::string base = name.substr(name.rfind('/') + 1);
  const bool is_usable = base.find_first_not_of('.') != std::string::npos && base.find('\0') == std::string::npos;
  return {last_file_, uploads_[last_file_] = formatted("{}/{}", folder, is_usable ? base : "file")};
}

std::vector<std::string> Workspace::unsaved_titles() {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> titles;
  for (const auto& [id, document] : documents_) {
    if (document.is_unsaved()) titles.push_back(document.title);
  }
  return titles;
}

Document& Workspace::document_at(const Json& id) {
  const auto found = documents_.find(id.integer().value_or(0));
  if (found == documents_.end())
    throw Error(codes::usage, "that document is not open any more").help("reload the page");
  return found->second;
}

Document& Workspace::add(Document document) {
  document.id = ++last_document_;
  return documents_[last_document_] = std::move(document);
}

// Its name begins with a dot, which keeps it out of titles.
std::string Workspace::new_folder() {
  if (!scratch_) scratch_.emplace();
  std::string folder = *scratch_ / formatted(".{}", ++last_file_);
  fs::create_directory(folder);
  return folder;
}

// Files that are opened together must lie together, as a model finds its external data by name.
std::string Workspace::take_upload(int64_t id, const std::string& folder) {
  const auto upload = uploads_.extract(id);
  if (!upload) throw Error(codes::usage, "that file did not arrive").help("choose it again");
  const fs::path beside = fs::path(folder) / fs::path(upload.mapped()).filename();
  if (fs::exists(beside)) return upload.mapped();
  fs::rename(upload.mapped(), beside);
  return beside;
}

Json Workspace::workspace(const Json& /*parameters*/) {
  const std::vector<std::string> targets = {
      "tensorrt:11",  "tensorrt:10.7", "tensorrt:10.3", "tensorrt:8.6", "tensorrt:8.5",  "tensorrt:8.2", "tensorrt:8.0",
      "tensorrt:5.1", "jetpack:6.2",   "jetpack:6.0",   "jetpack:5.1",  "jetpack:4.6.1", "dla:orin",     "dla:xavier"};
  Json json = Json::object({{"format", "cutaway.view"}, {"version", kVersion}, {"targets", targets}});
  json.set("documents", Json::array(documents_, [](const auto& entry) { return entry.second.to_json(); }));
  return json;
}

Json Workspace::document(const Json& parameters) { return document_at(parameters["document"]).to_json(); }

Json Workspace::create(const Json& /*parameters*/) {
  Document document;
  document.title = "Untitled";
  document.commit(edit::blank_model(), "");
  document.mark_saved();
  return add(std::move(document)).to_json();
}

Json Workspace::open(const Json& parameters) {
  const std::string folder = new_folder();
  std::vector<std::string> paths;
  for (const Json& id : parameters["uploads"].items()) paths.push_back(take_upload(id.integer().value_or(0), folder));
  Document* beside = parameters["beside"].is_null() ? nullptr : &document_at(parameters["beside"]);
  Json opened = Json::array();
  for (Document& document : open_documents(paths)) {
    document.path.clear();  // It is only a copy of the user's file.
    opened.push_back(beside && complete(*beside, document) ? beside->to_json() : add(std::move(document)).to_json());
  }
  return opened;
}

Json Workspace::close(const Json& parameters) {
  const int64_t id = document_at(parameters["document"]).id;
  runs_.erase(id);
  documents_.erase(id);
  return nullptr;
}

Json Workspace::edit(const Json& parameters) {
  Document& document = document_at(parameters["document"]);
  edit::Draft draft(document.model());
  const auto read_upload = [&](int64_t id) { return read_tensor(take_upload(id, new_folder())); };
  edit::apply_steps(draft, parameters["edits"], read_upload, parameters["graph"]);
  document.commit(draft.model(), text_of(parameters, "title"));
  return document.to_json();
}

Json Workspace::transform(const Json& parameters) {
  Document& document = document_at(parameters["document"]);
  const Json& wish = parameters["transform"];
  const Edited edited = edit_model(document.model(), {.sort = !wish["sort"].is_null(),
                                                      .dynamic_batch = text_of(wish, "dynamic_batch"),
                                                      .opset = wish["opset"].integer(),
                                                      .fix_for = text_of(wish, "fix_for"),
                                                      .fold = !wish["fold"].is_null(),
                                                      .fp16 = !wish["fp16"].is_null(),
                                                      .prune = !wish["prune"].is_null()});
  if (!edited.changes.empty()) document.commit(edited.model, text_of(parameters, "title"));
  std::vector<std::string> summary = summary_of(edited);
  if (!edited.error) summary.push_back(edited.diagnostics.back().message);
  Json json = Json::object({{"summary", summary}});
  json.set("document", document.to_json());
  return json;
}

Json Workspace::undo(const Json& parameters) {
  document_at(parameters["document"]).undo();
  return document(parameters);
}

Json Workspace::redo(const Json& parameters) {
  document_at(parameters["document"]).redo();
  return document(parameters);
}

Json Workspace::save(const Json& parameters) {
  Document& document = document_at(parameters["document"]);
  const std::string path = with_home(text_of(parameters, "path"));
  std::error_code ignored;
  if (fs::exists(path, ignored) && !parameters["replace"].boolean().value_or(false)) {
    throw Error(codes::file_exists, "`{}` already exists", path);
  }
  edit::save_model(document.model(), path);
  if (path != document.path) document.title = fs::path(path).filename();
  document.path = path;
  document.mark_saved();
  return document.to_json();
}

Json Workspace::retarget(const Json& parameters) {
  Document& document = document_at(parameters["document"]);
  Document changed = document;
  changed.target = text_of(parameters, "target");
  Json json = changed.to_json();  // Throws if there is no such target.
  document.target = changed.target;
  return json;
}

Json Workspace::operators(const Json& parameters) {
  return operators_json(document_at(parameters["document"]).model(), Operators::all);
}

Json Workspace::statistics(const Json& parameters) {
  return statistics_json(document_at(parameters["document"]).model(), text_of(parameters, "weight"));
}

Json Workspace::compare(const Json& parameters) {
  return comparison_json(document_at(parameters["a"]), document_at(parameters["b"]));
}

}  // namespace cutaway::viewer
