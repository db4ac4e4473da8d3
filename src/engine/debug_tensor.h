#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/diagnostic.h"
#include "base/tensor.h"

namespace cutaway {

// The range, the mean and the histogram are those of the finite elements. With none, the three numbers are NaN.
struct TensorStatistics {
  static constexpr int kBins = 16;

  double lowest = 0;
  double highest = 0;
  double mean = 0;
  int64_t nans = 0;
  int64_t infinities = 0;
  std::array<int64_t, kBins> histogram{};  // Bins of equal width, from `lowest` to `highest`.
};

// One value of an ONNX tensor, with the model's own name, type and layout. All of it is valid only during the call.
struct DebugTensor {
  std::string name;
  DType dtype = DType::f32;
  Ints shape;
  const void* address = nullptr;  // The value is complete: there is no need to wait for the stream.
  bool is_on_host = true;
  void* stream = nullptr;          // On a GPU, the context's CUstream.
  std::optional<SourceNode> node;  // Empty for an input or a weight.

  // Undisturbed, it is what the plan's own kernel wrote. Exposed, it was fused away, and has been computed on the
  // side, in the model's own types, from the nearest tensors that survive. The plan runs unchanged either way.
  bool is_exposed = false;
  DType stored_as = DType::f32;

  // For an undisturbed tensor, the layer that wrote it, if one did.
  std::string layer;
  std::string tactic;
  std::vector<std::string> layer_nodes;

  std::function<Tensor()> read;                  // A copy on the host.
  std::function<TensorStatistics()> statistics;  // Computed on the device.
  std::function<void(const Tensor&)> overwrite;  // Gives later layers other values. Set only if a layer wrote it.
};

using DebugListener = std::function<void(const DebugTensor&)>;

}  // namespace cutaway
