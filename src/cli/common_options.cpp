#include "cli/common_options.h"

#include "analysis/parse.h"
#include "base/codes.h"

namespace cutaway::cli {

Option shapes_option() { return {"--shapes", "SHAPES", "sizes of inputs: input:32x3x32x32,mask:32x128"}; }

NamedShapes read_shapes(const Arguments& arguments) { return parse_shapes(joined(arguments.texts("--shapes"), ",")); }

Options loading_options() {
  return {
      {"--device", "DEVICE", "auto (the default), cpu, cuda, cuda:N or reference"},
      {"--threads", "N", "threads on the CPU (default: all cores)"},
      shapes_option(),
      {"--no-cache", "", "neither read nor write the cache of tactics and kernels"},
  };
}

Options engine_options() {
  const Options building = {
      {"--precision", "PRECISION", "fp32 (the default: the model's own types), tf32, fp16 or bf16"},
      {.name = "--fp32-node",
       .value = "NODE",
       .help = "keep it out of fp16 or bf16; * and ? match anything",
       .repeats = true},
      {"--min-shapes", "SHAPES", "the smallest sizes to expect, which are checked and tuned for too"},
      {"--max-shapes", "SHAPES", "the largest, likewise"},
      {"--tune", "SECONDS", "the longest that timing tactics may take; 0 picks them untimed"},
  };
  return loading_options() + building;
}

Option mark_option() {
  return {.name = "--mark-debug",
          .value = "TENSOR",
          .help = "mark it for debug listeners; * and ? match anything",
          .repeats = true};
}

BuildOptions read_engine_options(const Arguments& arguments, const BuildOptions& defaults) {
  constexpr int kMostThreads = 4096;
  BuildOptions options = defaults;
  options.device = arguments.text("--device", defaults.device);
  if (arguments.has("--precision")) options.precision = parse_precision(arguments.text("--precision"));
  options.threads = static_cast<int>(arguments.integer("--threads", defaults.threads, 0, kMostThreads));
  options.fp32_nodes = arguments.texts("--fp32-node");
  options.debug_tensors = arguments.texts("--mark-debug");
  options.shapes = read_shapes(arguments);
  options.min_shapes = parse_shapes(arguments.text("--min-shapes"));
  options.max_shapes = parse_shapes(arguments.text("--max-shapes"));
  options.tuning_seconds = arguments.real("--tune", defaults.tuning_seconds);
  if (arguments.has("--no-cache")) options.use_cache = false;
  options.progress = arguments.progress;
  return options;
}

Options timing_options(const BenchmarkOptions& defaults) {
  return {
      {"--iterations", "N", "time this many runs"},
      {"--duration", "SECONDS",
       formatted("time runs for this long (default: {}, and at least {} runs)", defaults.seconds, defaults.iterations)},
      {"--warmup", "SECONDS", formatted("first run untimed for this long (default: {})", defaults.warmup_seconds)},
  };
}

BenchmarkOptions read_timing_options(const Arguments& arguments, const BenchmarkOptions& defaults) {
  return {.warmup_seconds = arguments.real("--warmup", defaults.warmup_seconds),
          .seconds = arguments.real("--duration", arguments.has("--iterations") ? 0 : defaults.seconds),
          .iterations = static_cast<int>(
              arguments.integer("--iterations", arguments.has("--duration") ? 1 : defaults.iterations, 1))};
}

Options input_options() {
  return {
      {"--inputs", "DIR", "a folder with input_0, input_1, ... as .npy or .pb, or one .npz"},
      {.name = "--input", .value = "NAME=FILE", .help = "one input: .npy, .npz, .pb, PNG or JPEG", .repeats = true},
      {"--seed", "N", "for random inputs"},
      {"--resize", "SIZE", "images: HxW, or the shorter side, before the centre is cropped (default: stretch)"},
      {"--scale", "X", "images: what each pixel is multiplied by (default: 1/255 for an input of floats)"},
      {"--mean", "R,G,B", "images: what is then subtracted"},
      {"--std", "R,G,B", "images: what is then divided by"},
      {"--bgr", "", "images: put blue first"},
  };
}

InputFiles read_input_options(const Arguments& arguments) {
  InputFiles files{.folder = arguments.text("--inputs"),
                   .assignments = arguments.texts("--input"),
                   .image = {.scale = arguments.reals("--scale"),
                             .mean = arguments.reals("--mean"),
                             .deviation = arguments.reals("--std"),
                             .bgr = arguments.has("--bgr")},
                   .seed = static_cast<uint64_t>(arguments.integer("--seed", 0, 0, INT64_MAX))};
  if (arguments.has("--resize")) {
    files.image.resize = parse_sizes(arguments.text("--resize")).value_or(Ints());
    const Ints& sizes = files.image.resize;
    if (sizes.empty() || sizes.size() > 2 || sizes.front() == 0 || sizes.back() == 0) {
      throw Error(codes::usage, "`{}` is not a valid value for --resize", arguments.text("--resize"))
          .help("give the height and the width, as in 224x224, or the shorter side, as in 256");
    }
  }
  return files;
}

void require_precision(const Arguments& arguments, const Engine& engine) {
  const Precision built = engine.options().precision;
  if (!arguments.has("--precision") || parse_precision(arguments.text("--precision")) == built) return;
  throw Error(codes::usage, "the engine was built for {}, not {}", built, arguments.text("--precision"))
      .help("leave --precision out, or give the ONNX model in place of the engine");
}

}  // namespace cutaway::cli
