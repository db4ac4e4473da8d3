#pragma once

#include "cutaway/plugin.h"
#include "onnx/call.h"

namespace cutaway::importer {

// Adds the node as a call of a plug-in's kernel.
Data call_plugin(Call& n, const CutawayOperator& plugin);

}  // namespace cutaway::importer
