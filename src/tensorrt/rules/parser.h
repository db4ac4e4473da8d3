#pragma once

#include "tensorrt/rules/site.h"
#include "tensorrt/rules/version.h"

namespace cutaway::tensorrt {

// What the target's ONNX parser is known to refuse, as errors, and what it may refuse or get wrong, as warnings.
// The builder behind the parser is closed, so an empty result does not promise that the model builds.
Diagnostics parser_verdict(const Network& network, const Target& target);

}  // namespace cutaway::tensorrt
