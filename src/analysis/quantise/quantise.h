#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/diagnostic.h"
#include "engine/options.h"
#include "io/image.h"
#include "onnx/model.h"

namespace cutaway {

enum class Calibration : uint8_t { min_max, percentile, entropy };

struct QuantiseRequest {
  std::string folder;  // Of samples: each an array, an .npz, an image, or a folder with input_0, input_1, ...
  ImageOptions image;
  int64_t most_samples = 500;  // Of more, that many are taken at even intervals.
  Calibration method = Calibration::min_max;
  double percentile = 99.99;

  std::vector<std::string> float_nodes;  // Globs.
  int64_t worst_in_float = 0;            // This many more layers stay in float, those of the largest own error.
  std::function<void(const Progress&)> progress;
};

// Errors are relative, in the L2 norm, against the float model on some of the samples.
struct LayerError {
  std::string node;
  std::string op_type;
  bool is_quantised = true;
  double own = 0;          // At its output, were it the only layer that is quantised.
  double accumulated = 0;  // At its output, in the model that was made.
};

struct Quantisation {
  Model model;
  int64_t samples = 0;
  std::vector<LayerError> layers;                       // In the model's order.
  std::vector<std::pair<std::string, double>> outputs;  // The error of each that holds floats.
  Diagnostics notes;
};

Quantisation quantise_model(const Model& model, const QuantiseRequest& request);

}  // namespace cutaway
