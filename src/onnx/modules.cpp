#include "onnx/modules.h"

#include <onnx/onnx_pb.h>

#include "onnx/source.h"

namespace cutaway {

std::string module_path(std::string_view scopes) {
  std::string path;
  std::string_view previous;
  for (size_t open = scopes.find('\''); open != std::string_view::npos;) {
    const size_t close = scopes.find('\'', open + 1);
    if (close == std::string_view::npos) break;
    if (!previous.empty()) (path += '/') += previous;
    previous = scopes.substr(open + 1, close - open - 1);
    open = scopes.find('\'', close + 1);
  }
  return path;
}

std::map<std::string, std::string> module_paths(const Model& model) {
  std::map<std::string, std::string> paths;
  for (const OnnxNode& node : model.source().syntax.graph.nodes) {
    for (const auto& entry : model.source().skeleton->graph().node(node.index).metadata_props()) {
      if (entry.key() == "pkg.torch.onnx.name_scopes") paths[node.display_name()] = module_path(entry.value());
    }
  }
  return paths;
}

}  // namespace cutaway
