#pragma once

#include <string>
#include <vector>

#include "analysis/workload.h"
#include "base/render.h"
#include "cli/command.h"

// The parts of results that `build`, `run` and `bench` share.
namespace cutaway::cli {

Json tensor_json(const TensorInfo& tensor);  // {name, dtype, shape}. A size that is dynamic is its name.
Json layer_json(const LayerInfo& layer);
std::string layer_table(const std::vector<LayerInfo>& layers);

// A result that has the engine's device, precision and diagnostics so far, with `rows` to which a command adds its own.
struct Summary {
  explicit Summary(const Engine& engine);
  explicit Summary(const Workload& workload);  // Adds the inputs.

  void add_tensors(const std::string& heading, const std::vector<TensorInfo>& tensors);
  Result finish(const std::string& more_text = "") &&;

  Result result;
  std::vector<TableRow> rows;
};

}  // namespace cutaway::cli
