#pragma once

#include <string_view>

namespace cutaway::cuda {

// The text of a .cuh file in this folder or below it, by its base name, such as "gemm_hopper.cuh".
// The build embeds those files for NVRTC. The text ends in a NUL. An unknown name throws std::logic_error.
std::string_view embedded_source(std::string_view file_name);

}  // namespace cutaway::cuda
