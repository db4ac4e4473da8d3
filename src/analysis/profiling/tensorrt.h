#pragma once

#include "analysis/profiling/profile.h"
#include "analysis/profiling/site.h"

// Drives the trtexec of a TensorRT that is installed, here or elsewhere.
namespace cutaway {

// Of a model, or of TensorRT's own engine. A failure of trtexec is in the report, as an error.
report::Report profile_tensorrt(const ProfileRequest& request, const std::vector<std::string>& more_flags,
                                const Site& site);

// Adds what trtexec says of the layers of a serialized engine, or else a note with the command that would tell.
// `parts` holds the reading of its header.
void ask_trtexec_about(const std::string& engine_path, std::vector<report::Report>& parts);

}  // namespace cutaway
