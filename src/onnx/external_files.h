#pragma once

#include <string>

#include "onnx/source.h"

namespace cutaway {

// Opens the external files that `source` names, for a model at `path`. One that cannot be used gets its fault.
// A model from a stranger must not be able to read any file on the machine, so each must really lie in the model's
// folder or below it. If the model is itself a link, as in Hugging Face's cache, the folder that it leads to counts
// too.
void open_external_files(ModelSource& source, const std::string& path);

}  // namespace cutaway
