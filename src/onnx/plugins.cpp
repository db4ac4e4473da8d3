#include "onnx/plugins.h"

#include <dlfcn.h>

#include <map>
#include <mutex>
#include <sstream>

#include "base/codes.h"
#include "base/environment.h"
#include "onnx/model.h"
#include "onnx/source.h"

namespace cutaway {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::pair<std::string, std::string>, PluginOperator> operators;  // By domain and name.
  std::vector<Model> models;                                                // They own the functions.
};

Registry& registry() {
  static Registry instance;
  return instance;
}

void load_library(const std::string& path) {
  // Engines hold pointers into it, so it is never closed. Without a slash, dlopen would search the system's folders.
  void* library = dlopen((path.starts_with('/') ? path : "./" + path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    throw Error(codes::cannot_read, "cannot load the plug-in `{}`: {}", path, dlerror())
        .help("build it for this machine, and put the libraries that it needs on the loader's path");
  }
  const auto entry = reinterpret_cast<decltype(&cutaway_plugin)>(dlsym(library, "cutaway_plugin"));
  const CutawayPlugin* plugin = entry ? entry() : nullptr;
  if (!plugin) {
    throw Error(codes::wrong_file_kind, "`{}` is a shared library, but not a plug-in of Cutaway", path)
        .help("export `cutaway_plugin`, as declared in cutaway/plugin.h; TensorRT's plug-ins cannot be loaded");
  }
  add_plugin(*plugin);
}

void load_functions(const Model& model) {
  const std::vector<OnnxFunction>& functions = model.source().syntax.functions;
  if (functions.empty()) {
    throw Error(codes::wrong_file_kind, "`{}` is an ONNX model without functions, so it is no plug-in", model.name())
        .help("add a function that has the operator's domain and name");
  }
  const std::scoped_lock lock(registry().mutex);
  registry().models.push_back(model);
  for (const OnnxFunction& function : functions) registry().operators[{function.domain, function.name}] = {&function};
}

void load_listed_plugins() {
  std::istringstream paths(environment("CUTAWAY_PLUGINS"));
  for (std::string path; std::getline(paths, path, ':');) {
    try {
      if (!path.empty()) load_plugin(path);
    } catch (Error& error) {
      throw std::move(error).note("CUTAWAY_PLUGINS lists it");
    }
  }
}

}  // namespace

void load_plugin(const std::string& path) {
  const Bytes bytes = read_file(path);
  bytes.view().starts_with("\177ELF") ? load_library(path) : load_functions(Model::from_bytes(bytes, path));
}

void add_plugin(const CutawayPlugin& plugin) {
  if (plugin.version != CUTAWAY_PLUGIN_VERSION) {
    throw Error(codes::newer_format, "the plug-in is of version {}, but this release knows version {}", plugin.version,
                CUTAWAY_PLUGIN_VERSION)
        .help("build it with this release's cutaway/plugin.h, or update Cutaway");
  }
  const std::scoped_lock lock(registry().mutex);
  for (int i = 0; i < plugin.operator_count; ++i) {
    const CutawayOperator& each = plugin.operators[i];
    if (!each.domain || !each.name || !each.infer || (!each.run_cpu && !each.run_cuda)) {
      throw Error(codes::usage, "operator {} of the plug-in is incomplete", i)
          .help("give it a domain, a name, `infer`, and `run_cpu` or `run_cuda`");
    }
    const std::string domain = each.domain;
    registry().operators[{domain == "ai.onnx" ? "" : domain, each.name}] = {.native = each};
  }
}

std::optional<PluginOperator> find_plugin(const std::string& domain, const std::string& name) {
  [[maybe_unused]] static const bool kLoaded = (load_listed_plugins(), true);
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().operators.find({domain, name});
  return found == registry().operators.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace cutaway
