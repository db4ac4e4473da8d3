#include "viewer/opening.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "analysis/open_report.h"
#include "base/codes.h"
#include "engine/engine_file.h"
#include "onnx/source.h"

namespace cutaway::viewer {
namespace {

namespace fs = std::filesystem;

struct Group {
  std::vector<std::string> files;
  std::set<std::string> kinds;
  std::string model;  // Or an engine, which holds one.
  bool is_closed = false;
};

std::string kind_of(const std::string& path) {
  return kind_of_file(path) == FileKind::other ? open_report({path}).kind : "model";
}

// An engine file is whole: it holds its model, and is its own report.
void add(std::vector<Group>& groups, const std::string& path, const std::string& kind) {
  const bool is_engine = kind_of_file(path) == FileKind::engine;
  if (groups.empty() || groups.back().is_closed || groups.back().kinds.contains(kind) || is_engine)
    groups.emplace_back();
  Group& group = groups.back();
  group.is_closed = is_engine;
  group.kinds.insert(kind);
  if (kind == "model") group.model = path;
  if (kind != "model" || is_engine) group.files.push_back(path);
}

// A folder also holds other things, such as a model's external data, which are passed over.
std::vector<Group> groups_in(const std::string& folder) {
  std::set<std::string> paths;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    if (entry.is_regular_file(unreadable)) paths.insert(entry.path());
  }
  std::vector<Group> groups;
  for (const std::string& path : paths) {
    try {
      const std::string kind = kind_of(path);
      if (kind_of_file(path) == FileKind::model) Model::load(path);
      add(groups, path, kind);
    } catch (const Error& error) {
      if (error.blame() != Blame::input) throw;
    }
  }
  if (groups.empty()) {
    throw Error(codes::wrong_file_kind, "`{}` holds no model, engine or report", folder)
        .help("name a file, to learn what it is");
  }
  return groups;
}

// Exporters and trtexec scripts all choose the same few names, so those get their folder's too.
std::string title_of(const Group& group) {
  const fs::path path = fs::absolute(group.model.empty() ? group.files[0] : group.model).lexically_normal();
  const std::string folder = path.parent_path().filename();
  const bool is_common = std::set<std::string>{"model", "layers", "profile", "times"}.contains(path.stem());
  if (!is_common || folder.starts_with('.')) return path.filename();
  return group.model.empty() ? folder : folder + "/" + path.filename().string();
}

void read_report(Document& document) {
  const std::optional<Model> model = document.has_model() ? std::optional(document.model()) : std::nullopt;
  document.set_report(open_report(document.report_files, {.model = model, .with_source = true}), document.revision());
}

Document open_group(const Group& group) {
  Document document;
  document.title = title_of(group);
  document.report_files = group.files;
  if (!group.model.empty()) {
    const bool is_engine = kind_of_file(group.model) == FileKind::engine;
    document.commit(is_engine ? Model::from_files(read_engine_file(group.model).model) : Model::load(group.model), "");
    document.mark_saved();
    if (!is_engine) document.path = group.model;
  }
  if (!group.files.empty()) read_report(document);
  return document;
}

// The data files that these models name, which a user may well have given along with them.
std::set<fs::path> data_files_of(const std::vector<std::string>& paths) {
  std::set<fs::path> files;
  for (const std::string& path : paths) {
    try {
      if (paths.size() == 1 || fs::is_directory(path) || kind_of_file(path) != FileKind::model) continue;
      for (const std::string& name : Model::load(path).facts().external_files)
        files.insert(fs::path(path).parent_path() / name);
    } catch (const Error&) {
      continue;  // It may be such a file itself. If not, opening it says what is wrong.
    }
  }
  return files;
}

bool shares_nodes(const Model& model, const report::Report& report) {
  return std::ranges::any_of(model.source().syntax.graph.nodes, [&](const OnnxNode& node) {
    return std::ranges::any_of(report.layers, [&](const report::Layer& layer) {
      return std::ranges::count(layer.onnx_nodes, node.display_name()) > 0;
    });
  });
}

}  // namespace

std::vector<Document> open_documents(const std::vector<std::string>& paths) {
  const std::set<fs::path> data_files = data_files_of(paths);
  std::vector<Group> groups;
  for (const std::string& path : paths) {
    if (fs::is_directory(path)) {
      std::vector<Group> found = groups_in(path);
      if (!groups.empty() && groups.back().files.empty() &&
          found[0].model.empty()) {  // It is about the model before it.
        found[0].model = groups.back().model;
        found[0].kinds.insert("model");
        groups.pop_back();
      }
      std::ranges::move(found, std::back_inserter(groups));
    } else if (!data_files.contains(path)) {
      add(groups, path, kind_of(path));
    }
  }
  std::vector<Document> documents;
  documents.reserve(groups.size());
  for (const Group& group : groups) documents.push_back(open_group(group));
  return documents;
}

bool complete(Document& document, const Document& other) {
  if (document.has_model() == other.has_model() || document.report().has_value() == other.report().has_value())
    return false;
  Document joined = document.has_model() ? document : other;
  joined.id = document.id;
  joined.report_files = (document.report() ? document : other).report_files;
  read_report(joined);
  if (!shares_nodes(joined.model(), *joined.report())) return false;
  document = std::move(joined);
  return true;
}

}  // namespace cutaway::viewer
