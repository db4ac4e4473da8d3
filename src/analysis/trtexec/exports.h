#pragma once

#include "analysis/trtexec/flags.h"
#include "engine/engine.h"
#include "report/report.h"

// What trtexec's --dump and --export flags write. Each does nothing unless its flags are given.
namespace cutaway::trtexec {

void export_layers(const Flags& flags, const report::Report& report);
void export_profile(const Flags& flags, const Engine& engine, Context& context);
void export_tensors(const Flags& flags, const Engine& engine, Context& context, const std::vector<Tensor>& inputs);

}  // namespace cutaway::trtexec
