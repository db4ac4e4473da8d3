#pragma once

#include <string>
#include <string_view>

#include "base/diagnostic.h"
#include "onnx/wire.h"

namespace cutaway {

// Says what a file is that did not parse as a model, and what to do about it.
Error not_onnx_error(const std::string& name, std::string_view content, const Skeleton& skeleton);

}  // namespace cutaway
