#pragma once

#include "analysis/trtexec/flags.h"
#include "engine/engine.h"

namespace cutaway::trtexec {

// Builds or loads the engine that the flags describe, and saves it if they say so. Prints the sections of settings.
Engine set_up_engine(const Flags& flags);

// At the run's shapes: from --loadInputs, or else random and valid.
std::vector<Tensor> set_up_inputs(const Flags& flags, const Engine& engine);

// The element type that a flag such as --inputIOFormats gives the tensor at this position, or else its own.
DType file_type(const Flags& flags, std::string_view flag, const std::vector<TensorInfo>& tensors, size_t position);

std::string_view type_word(DType dtype);  // "fp32"

}  // namespace cutaway::trtexec
