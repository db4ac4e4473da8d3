#pragma once

#include <optional>

#include "analysis/profiling/profile.h"
#include "base/json.h"
#include "onnx/model.h"

namespace cutaway {

// The trace that a session with `enable_profiling` writes. Nothing if the JSON is of another kind.
std::optional<report::Report> read_onnxruntime_profile(const Json& json, const std::optional<Model>& model);

// Runs the model through the C API of the user's own ONNX Runtime, in this process.
report::Report profile_onnxruntime(const ProfileRequest& request, Whereabouts& whereabouts);

}  // namespace cutaway
