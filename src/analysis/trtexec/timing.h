#pragma once

#include "analysis/trtexec/flags.h"
#include "engine/engine.h"

namespace cutaway::trtexec {

// Runs the engine for as long as the flags say, and prints and exports the trace and the performance summary.
void time_inference(const Flags& flags, const Engine& engine, const std::vector<Tensor>& inputs);

}  // namespace cutaway::trtexec
