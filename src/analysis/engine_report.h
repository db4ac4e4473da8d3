#pragma once

#include "engine/engine.h"
#include "report/report.h"

namespace cutaway {

// Its layers are those of `description`, in the same order, each with a name of its own.
report::Report report_of(const Engine& engine, const Description& description, bool with_source = false);

// Each node as a layer, with the types that the import infers, and the import's diagnostics.
report::Report report_of(const Model& model, const NamedShapes& shapes);

}  // namespace cutaway
