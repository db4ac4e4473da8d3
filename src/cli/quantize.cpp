#include <algorithm>

#include "analysis/quantise/quantise.h"
#include "base/codes.h"
#include "base/render.h"
#include "cli/common_options.h"
#include "onnx/edit/draft.h"

namespace cutaway::cli {
namespace {

Calibration read_method(const Arguments& arguments) {
  const std::string name = arguments.text("--method", arguments.has("--percentile") ? "percentile" : "minmax");
  if (name == "percentile") return Calibration::percentile;
  if (name != "minmax" && name != "entropy") {
    throw Error(codes::usage, "`{}` is not a method of calibration", name).help("give minmax, percentile or entropy");
  }
  if (arguments.has("--percentile")) {
    throw Error(codes::usage, "--percentile means nothing with --method {}", name).help("leave one of them out");
  }
  return name == "entropy" ? Calibration::entropy : Calibration::min_max;
}

QuantiseRequest read_request(const Arguments& arguments) {
  QuantiseRequest request{.folder = arguments.text("--inputs"),
                          .image = read_input_options(arguments).image,
                          .method = read_method(arguments),
                          .float_nodes = arguments.texts("--fp32-node"),
                          .worst_in_float = arguments.integer("--keep-worst", 0),
                          .progress = arguments.progress};
  request.most_samples = arguments.integer("--samples", request.most_samples, 1);
  request.percentile = arguments.real("--percentile", request.percentile);
  if (request.percentile <= 50 || request.percentile > 100) {
    throw Error(codes::usage, "{} is not a valid value for --percentile", request.percentile)
        .help("give more than 50 and at most 100, as in 99.99");
  }
  return request;
}

std::string percent(double error) { return formatted("{:.2f}%", 100 * error); }

Result run_quantize(const Arguments& arguments) {
  const QuantiseRequest request = read_request(arguments);
  const Quantisation made = quantise_model(Model::load(arguments.text("MODEL")), request);
  const std::vector<std::string> files = edit::save_model(made.model, arguments.text("--output"));

  std::vector<TableRow> rows{{"own error", "accumulated", "type", "operator", "layer"}};
  Json layers = Json::array();
  for (const LayerError& layer : made.layers) {
    rows.push_back({percent(layer.own), percent(layer.accumulated), layer.is_quantised ? "int8" : "fp32", layer.op_type,
                    layer.node});
    layers.push_back(Json::object({{"node", layer.node},
                                   {"op_type", layer.op_type},
                                   {"quantized", layer.is_quantised},
                                   {"own_error", layer.own},
                                   {"accumulated_error", layer.accumulated}}));
  }
  std::string text = formatted("{}\nquantised {} of {}, calibrated on {}\n", render_table(rows, "rr"),
                               std::ranges::count_if(made.layers, &LayerError::is_quantised),
                               counted(std::ssize(made.layers), "layer"), counted(made.samples, "sample"));
  Json outputs = Json::array();
  for (const auto& [name, error] : made.outputs) {
    text += formatted("output `{}` is off by {}\n", name, percent(error));
    outputs.push_back(Json::object({{"name", name}, {"relative_error", error}}));
  }
  return {.text = text + formatted("wrote {}\n", joined(files, " and ")),
          .json = Json::object({{"samples", made.samples}, {"layers", layers}, {"outputs", outputs}, {"files", files}}),
          .diagnostics = made.notes};
}

}  // namespace

Command quantize_command() {
  const Options own = {
      {.name = "MODEL", .help = "an ONNX model in fp32", .required = true},
      {.name = "--output", .value = "FILE", .help = "where to write the Q/DQ model", .required = true, .alias = "-o"},
      {.name = "--inputs",
       .value = "DIR",
       .help = "samples: .npy, .npz, .pb, PNG or JPEG files, or folders with input_0, input_1, ...",
       .required = true},
      {"--samples", "N", "use at most N of them, evenly spread (default: 500)"},
      {"--method", "METHOD", "how each tensor's range is set: minmax (the default), percentile or entropy"},
      {"--percentile", "P", "the share of values to keep, from each end (default: 99.99)"},
      {"--keep-worst", "N", "leave the N layers of the largest own error in float"},
      {.name = "--fp32-node", .value = "NODE", .help = "leave this layer in float; * and ? match", .repeats = true},
  };
  Options images = input_options();
  std::erase_if(images, [](const Option& option) { return !option.help.starts_with("images:"); });
  return {"quantize", "make an int8 model, calibrated on samples", own + images, run_quantize};
}

}  // namespace cutaway::cli
