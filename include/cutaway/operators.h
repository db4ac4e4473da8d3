#pragma once

#include <string>

#include "cutaway/export.h"
#include "cutaway/plugin.h"

// Operators of your own. They hold for the whole process, for the models that are checked, built or loaded afterwards.
namespace cutaway::v1 {

// A shared library that exports cutaway_plugin(), or an ONNX file whose functions are taken.
CUTAWAY_API void load_plugin(const std::string& path);

// Operators that are part of this program. Their functions must stay callable for as long as it runs.
CUTAWAY_API void add_plugin(const CutawayPlugin& plugin);

}  // namespace cutaway::v1
