#pragma once

#include "analysis/benchmark.h"
#include "analysis/inputs.h"
#include "cli/command.h"

// Options that several commands take, each group with the function that reads it.
namespace cutaway::cli {

Option shapes_option();
NamedShapes read_shapes(const Arguments& arguments);

Options loading_options();  // Those that an engine file takes: --device, --threads, --shapes, --no-cache
Options engine_options();   // Those, and the ones that only a build takes, such as --precision
Option mark_option();       // --mark-debug
BuildOptions read_engine_options(const Arguments& arguments, const BuildOptions& defaults = {});

Options timing_options(const BenchmarkOptions& defaults = {});  // --iterations, --duration, --warmup
BenchmarkOptions read_timing_options(const Arguments& arguments, const BenchmarkOptions& defaults = {});

Options input_options();  // --inputs, --input, --seed, and those for images
InputFiles read_input_options(const Arguments& arguments);

// An engine file's precision is settled, so a --precision that differs from it is a usage error.
void require_precision(const Arguments& arguments, const Engine& engine);

}  // namespace cutaway::cli
