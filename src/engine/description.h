#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/diagnostic.h"
#include "ir/type.h"

// What a model became, as plain data.
namespace cutaway {

class Step;

struct TensorInfo {
  std::string name;  // Its ONNX name, or "%12" where it has none.
  Type type;
  bool rank_is_open = false;  // Whether the model leaves even its rank to the run. The shape is then empty.
};

// What the tuner found out about one tactic.
struct Trial {
  std::string tactic;
  std::optional<double> microseconds;
  std::string remark;      // Why it has no time, or why it was rejected.
  bool is_faulty = false;  // Whether it failed or gave a wrong answer.
};

struct LayerInfo {
  std::string title;  // "conv+add+relu"
  std::vector<SourceNode> nodes;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;

  std::string tactic;
  std::string chosen_by;      // "timing", "nearest size", "rank" or "force". Empty where the host drives the layer.
  std::vector<Trial> trials;  // The fastest first. Empty unless it was chosen by timing.
  std::string source;         // The generated code, if there is any.
  int kernel_count = 0;
  size_t workspace_bytes = 0;
  bool runs_on_host = false;  // Whether the device waits while the host computes or decides.

  double flops = 0;                        // Of its products and convolutions.
  double bytes = 0;                        // The least that it must read and write.
  std::vector<std::string> channels_last;  // Those of its tensors that the model has channels-first.
  const Step* step = nullptr;              // What a LayerWatcher knows it by.

  std::optional<double> milliseconds;  // Only from Context::profile().
};

// An ONNX node that is in no layer.
struct NodeFate {
  SourceNode node;
  std::string fate;  // "folded", "dead", "merged by ..."
};

// A fusion that nearly fired.
struct MissedFusion {
  std::string rule;
  std::vector<SourceNode> nodes;
  std::string reason;
};

// The plans for one set of input sizes. Every ONNX node is in some layer, or else has a fate.
struct Description {
  std::vector<TensorInfo> inputs;  // With those sizes.
  std::vector<TensorInfo> outputs;
  std::vector<LayerInfo> layers;  // In the order that they run in.
  std::vector<NodeFate> fates;
  std::vector<MissedFusion> misses;
  size_t weight_bytes = 0;
  size_t activation_bytes = 0;  // For each context.
};

}  // namespace cutaway
