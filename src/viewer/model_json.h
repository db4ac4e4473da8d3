#pragma once

#include <string>

#include "base/json.h"
#include "onnx/import.h"

// A model as the page sees it: see web/src/contract.ts. No weight is sent but the very smallest.
namespace cutaway::viewer {

Json model_json(const Model& model, const Imported& analysis);

// The standard operators of the model's opset, with their documentation.
enum class Operators : uint8_t { all, used };
Json operators_json(const Model& model, Operators which);

Json statistics_json(const Model& model, const std::string& weight);
Json statistics_json(const Tensor& weight);

}  // namespace cutaway::viewer
