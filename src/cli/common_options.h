#pragma once

#include "analysis/inputs.h"
#include "cli/command.h"

// Options that several commands take, each group with the function that reads it.
namespace cutaway::cli {

Option shapes_option();
NamedShapes read_shapes(const Arguments& arguments);

Options engine_options();  // --device, --precision, --threads, --shapes, --tune, --no-cache
BuildOptions read_engine_options(const Arguments& arguments, const BuildOptions& defaults = {});

Options input_options();  // --inputs, --input, --seed, and those for images
InputFiles read_input_options(const Arguments& arguments);

// An engine file's precision is settled, so a --precision that differs from it is a usage error.
void require_precision(const Arguments& arguments, const Engine& engine);

}  // namespace cutaway::cli
