#pragma once

#include <optional>
#include <string>

#include "cutaway/plugin.h"

// Operators that users add. They hold for the whole process, for every import from then on, and come before Cutaway's
// own. The files that $CUTAWAY_PLUGINS lists, set apart by colons, are loaded by themselves.
namespace cutaway {

struct OnnxFunction;

// A shared library, or an ONNX model whose functions are taken. The content tells which.
void load_plugin(const std::string& path);
void add_plugin(const CutawayPlugin& plugin);  // Its functions must stay callable for ever.

// One of the two is set.
struct PluginOperator {
  const OnnxFunction* function = nullptr;
  CutawayOperator native{};
};

std::optional<PluginOperator> find_plugin(const std::string& domain, const std::string& name);  // The latest added.

}  // namespace cutaway
