#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/debug/difference.h"
#include "base/diagnostic.h"
#include "base/json.h"

// What comparing a model with its right values, tensor by tensor, has found.
namespace cutaway::debug {

struct TensorError {
  std::string tensor;
  std::optional<SourceNode> node;
  Ints shape;
  DType stored_as = DType::f32;
  Difference total;
  std::optional<double> own;  // The error that remains when its node gets the right inputs.
  bool is_inexact_integer = false;
  bool is_bad = false;

  // For an engine.
  bool is_exposed = false;
  std::string layer;
  std::string tactic;
  std::vector<std::string> layer_nodes;
  bool follows_unseen_layers = false;  // Their results could not be put right, so `own` is not known.
};

struct FirstBad {
  std::string tensor;
  std::string kind;  // "overflow", "underflow", "nan", "inexact-integer", "shape" or "drift"
  bool is_own = false;
  Diagnostic diagnostic;  // Its message is the reason.
};

struct Examination {
  std::string subject;    // "a plain conversion to fp16"
  std::string reference;  // "fp32, node by node"
  double tolerance = 0;
  std::vector<TensorError> tensors;  // In the order that they were computed in. A loop's tensors come once each.
  std::vector<std::pair<std::string, Difference>> outputs;
  std::optional<FirstBad> first_bad;
  Diagnostics diagnostics;

  // Of the values that a tensor takes in a loop, it keeps the first that is bad, or else the worst.
  void record(TensorError error);
  const TensorError* find(const std::string& tensor) const;
  bool outputs_are_right() const;

 private:
  std::unordered_map<std::string, size_t> positions_;
};

Json first_bad_json(const Examination& examination);  // Null if there is none.
Json errors_json(const Examination& examination);

}  // namespace cutaway::debug
