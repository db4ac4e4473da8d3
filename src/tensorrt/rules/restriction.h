#pragma once

#include <span>

#include "tensorrt/rules/site.h"
#include "tensorrt/rules/version.h"

namespace cutaway::tensorrt {

// What is wrong with a node, to follow "TensorRT 8.5 ...". Empty if nothing is.
struct Objection {
  std::string text;
  int operand = -1;  // The one at fault, if one is.
};

// A form of an operator that some releases do not take.
struct Restriction {
  std::string_view op_types;  // As for Site::is().
  Version from;
  Version lifted_in;
  Objection (*test)(const Site& site);
  std::string_view remedy;
  std::string_view source;
  bool is_certain = true;  // Otherwise it is a warning.
};

template <class... Args>
Objection object_if(bool broken, int operand, std::string_view pattern, const Args&... arguments) {
  return broken ? Objection{formatted(pattern, arguments...), operand} : Objection{};
}

constexpr int kNoOperand = -1;

// Files of github.com/onnx/onnx-tensorrt, and of github.com/NVIDIA/TensorRT.
constexpr std::string_view kImporters = "the operator importers of onnx-tensorrt";
constexpr std::string_view kModelImporter = "ModelImporter.cpp of onnx-tensorrt";
constexpr std::string_view kOperatorDocs = "docs/operators.md of onnx-tensorrt";
constexpr std::string_view kChangelog = "docs/Changelog.md of onnx-tensorrt";
constexpr std::string_view kHeader = "NvInfer.h of TensorRT";

constexpr std::string_view kFoldFirst = "fold the model's constants, with fixed input shapes if need be";

// The parser takes an initializer or a Constant here, and no value that is computed, even from constants.
template <int kPosition>
Objection needs_constant(const Site& s) {
  return object_if(s.is_computed(kPosition), kPosition, "needs input {} of {} to be a stored constant", kPosition,
                   s.node.op_type);
}

template <int kFirst, int kLast>
Objection needs_constants(const Site& s) {
  if constexpr (kFirst < kLast) {
    if (!s.is_computed(kFirst)) return needs_constants<kFirst + 1, kLast>(s);
  }
  return needs_constant<kFirst>(s);
}

std::span<const Restriction> operand_restrictions();         // On types, ranks and what must be constant.
std::span<const Restriction> attribute_restrictions();       // On modes and values.
std::span<const Restriction> implicit_batch_restrictions();  // TensorRT 5.1.

}  // namespace cutaway::tensorrt
