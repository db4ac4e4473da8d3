#pragma once

#include <string_view>

#include "analysis/check.h"
#include "onnx/edit/draft.h"

namespace cutaway {

// Reads "tensorrt:8.5", "jetpack:6.2" or "dla:orin". Empty text is no target.
CheckOptions options_for_target(std::string_view target);

// Rewrites what the checker says that the target refuses, or that falls back from DLA, as far as rewrites are known.
void fix_for(edit::Draft& draft, const CheckOptions& target);

// What the target still objects to, as warnings.
Diagnostics objections(const Model& model, const CheckOptions& target);

}  // namespace cutaway
