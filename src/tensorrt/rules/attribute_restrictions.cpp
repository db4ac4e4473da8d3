#include <algorithm>
#include <cmath>

#include "tensorrt/rules/restriction.h"

namespace cutaway::tensorrt {
namespace {

constexpr int64_t kLargestK = 3840;
constexpr std::string_view kQuantiseSymmetrically = "quantise symmetrically: signed, with every zero point 0";
constexpr std::string_view kQuantisers = "QuantizeLinear DequantizeLinear";

Objection needs_integer(const Site& s, std::string_view name, int64_t expected) {
  const int64_t actual = s.integer(name, expected);
  return object_if(actual != expected, kNoOperand, "takes {} only with `{}` = {}, but it is {}", s.node.op_type, name,
                   expected, actual);
}

// The first of the choices is the default.
Objection needs_text(const Site& s, std::string_view name, std::initializer_list<std::string_view> choices) {
  const std::string actual = s.text(name, *choices.begin());
  return object_if(std::ranges::count(choices, actual) == 0, kNoOperand, "does not take {} with `{}` = {}, only {}",
                   s.node.op_type, name, actual, joined(choices, ", "));
}

bool has_uneven_pads(const Site& s) {
  const Ints pads = s.pads();
  return !std::equal(pads.begin(), pads.begin() + std::ssize(pads) / 2, pads.begin() + std::ssize(pads) / 2);
}

Objection dilated_pool(const Site& s) {
  const Ints dilations = s.integers("dilations");
  return object_if(std::ranges::count(dilations, 1) != std::ssize(dilations), kNoOperand,
                   "takes no dilations in {}, but they are {}", s.node.op_type, dilations);
}

Objection large_k(const Site& s) {
  const std::vector<double> given = s.values(1);
  const int64_t k = given.empty() ? s.integer("k") : Scalar(given.front()).integer();
  return object_if(k > kLargestK, given.empty() ? kNoOperand : 1, "takes TopK up to K = {}, but K is {}", kLargestK, k);
}

Objection unusual_equation(const Site& s) {
  const std::string equation = s.text("equation");
  bool has_diagonal = false;
  std::string term;
  for (const char letter : equation.substr(0, equation.find('-'))) {
    has_diagonal |= std::isalpha(static_cast<unsigned char>(letter)) != 0 && term.find(letter) != std::string::npos;
    term = letter == ',' ? "" : term + letter;
  }
  return object_if(has_diagonal || equation.find('.') != std::string::npos, kNoOperand,
                   "takes no ellipsis or diagonal in an Einsum, but this is `{}`", equation);
}

Objection directions_differ(const Site& s) {
  const OnnxAttribute* activations = s.node.attribute("activations");
  if (!activations || s.text("direction") != "bidirectional") return {};
  const std::vector<std::string>& names = activations->texts;
  const auto middle = names.begin() + std::ssize(names) / 2;
  return object_if(!std::equal(names.begin(), middle, middle), kNoOperand,
                   "needs both directions of {} to have the same activations", s.node.op_type);
}

Objection too_many_resized(const Site& s) {
  const std::string mode = s.text("mode");
  const size_t most = mode == "cubic" ? 2 : 3;
  return object_if((mode == "linear" || mode == "cubic") && s.resized_axes().size() > most, 0,
                   "resizes at most {} axes in {} mode, but this resizes {}", most, mode, s.resized_axes().size());
}

Objection nonzero_zero_point(const Site& s) {
  const std::vector<double> points = s.values(2);
  const auto nonzero = std::ranges::find_if(points, [](double point) { return point != 0; });
  if (nonzero == points.end()) return {};
  return {formatted("takes only symmetric quantisation, but a zero point is {}", *nonzero), 2};
}

Objection ignored_reduction(const Site& s) {
  return object_if(s.text("reduction", "none") != "none", kNoOperand,
                   "ignores the `reduction` of {}, and overwrites instead", s.node.op_type);
}

// INT64_MAX and its like mean "to the end" in a Slice, and still do once clamped.
Objection clamped_constant(const Site& s) {
  for (int position = 0; position < s.count() && !s.is("Slice"); ++position) {
    if (!s.has_dtype(position, DType::i64) || !s.is_stored(position)) continue;
    for (const double value : s.values(position)) {
      if (value > INT32_MAX || value < INT32_MIN)
        return {formatted("narrows int64 to int32, which cannot hold {:.0f}", value), position};
    }
  }
  return {};
}

// clang-format off
constexpr Restriction kRestrictions[] = {
    {"ArgMax ArgMin", {8, 0}, {8, 5}, [](const Site& s) {
       return object_if(s.type(0) && s.axis(0) < s.type(0)->rank() - 4, 0, "takes {} only on one of the last four axes", s.node.op_type);
     }, "move the axis to the end with a Transpose", "issue 803 of onnx-tensorrt"},
    {"TopK", {5, 1}, kNever, large_k, "take the best of each part first, then the best of those", kHeader},
    {"TopK", {8, 0}, kNever, [](const Site& s) { return needs_integer(s, "sorted", 1); }, "set `sorted` to 1", kOperatorDocs},
    {"AveragePool MaxPool LpPool", {8, 0}, kNever, dilated_pool, "take strided slices, and combine them with Max or Add", kImporters},
    {"MaxPool", {5, 1}, kNever, [](const Site& s) {
       return object_if(s.has_output(1), kNoOperand, "does not give the `Indices` output of MaxPool");
     }, "remove the second output; in PyTorch, set `return_indices=False`", kImporters},
    {"BatchNormalization", {8, 5}, kNever, [](const Site& s) { return needs_integer(s, "training_mode", 0); },
     "export the model in evaluation mode", kImporters},
    {"Dropout", {8, 0}, kNever, [](const Site& s) {
       return object_if(s.values(2) == std::vector{1.0}, 2, "takes no Dropout in training mode");
     }, "export the model in evaluation mode", kImporters},
    {"Constant", {5, 1}, kNever, [](const Site& s) {
       const bool is_unusual = s.node.attribute("sparse_value") || s.node.attribute("value_string") || s.node.attribute("value_strings");
       return object_if(is_unusual, kNoOperand, "takes no Constant that is sparse or holds text");
     }, "store it as a dense tensor of numbers", kImporters},
    {"ConvTranspose", {8, 0}, {8, 5}, [](const Site& s) {
       return object_if(s.kernel().size() == 3 && has_uneven_pads(s), kNoOperand, "takes no uneven pads in a ConvTranspose of three dimensions");
     }, "use no pads, and crop the result with a Slice", kImporters},
    {"ConvTranspose", {8, 0}, kNever, [](const Site& s) {
       const Ints pads = s.pads();
       const bool is_negative = std::any_of(pads.begin(), pads.begin() + std::ssize(pads) / 2, [](int64_t pad) { return pad < 0; });
       return object_if(is_negative, kNoOperand, "takes no negative leading pad in a ConvTranspose, but the pads are {}", pads);
     }, "use no pads, and add a Pad after it", kImporters},
    {"DeformConv", {10, 3}, kNever, [](const Site& s) {
       return object_if(has_uneven_pads(s), kNoOperand, "takes DeformConv only with equal pads at both ends");
     }, "add a Pad before it", kImporters},
    {"Einsum", {8, 2}, {10, 12}, unusual_equation, "name every axis in the equation, or use MatMul", kChangelog},
    {"GRU LSTM RNN", {8, 0}, kNever, directions_differ, "run the two directions as two nodes", kImporters},
    {"LSTM", {8, 0}, kNever, [](const Site& s) { return needs_integer(s, "input_forget", 0); },
     "give the forget gate weights of its own", kImporters},
    {"LSTM", {8, 0}, kNever, [](const Site& s) { return needs_integer(s, "layout", 0); },
     "transpose the input to [sequence, batch, features]", kImporters},
    {"LayerNormalization", {10, 3}, kNever, [](const Site& s) {
       return object_if(s.has_output(1) || s.has_output(2), kNoOperand, "gives only the output `Y` of LayerNormalization");
     }, "remove the outputs for the mean and the deviation", kOperatorDocs},
    {"LpNormalization LpPool GlobalLpPool", {8, 0}, kNever, [](const Site& s) {
       return object_if(s.integer("p", 2) != 1 && s.integer("p", 2) != 2, kNoOperand, "takes {} only with `p` = 1 or 2", s.node.op_type);
     }, "write the norm with Pow", kImporters},
    {"Pad", {8, 0}, {10, 0}, [](const Site& s) { return needs_text(s, "mode", {"constant", "reflect", "edge"}); },
     "write the wrapping with Slice and Concat", kChangelog},

    {kQuantisers, {8, 0}, kNever, nonzero_zero_point, kQuantiseSymmetrically, kImporters},
    {kQuantisers, {8, 0}, kNever, [](const Site& s) {
       return object_if(std::ranges::any_of(s.values(1), [](double scale) { return scale <= 0; }), 1, "takes only positive scales");
     }, "calibrate the model again, with data that reaches this tensor", kImporters},
    {kQuantisers, {8, 0}, {8, 6}, [](const Site& s) {
       return object_if(!s.has(2), kNoOperand, "needs the zero point of {} to be given", s.node.op_type);
     }, "add a zero point of 0, as int8", kImporters},
    {"DequantizeLinear", {10, 3}, kNever, [](const Site& s) {
       const bool is_odd = s.has_dtype(0, DType::i4) && s.type(0)->rank() > 0 && floor_modulo(s.type(0)->dim(-1), 2) == 1;
       return object_if(is_odd, 0, "needs the last axis of an int4 tensor to be even");
     }, "pad the last axis by one", kImporters},

    {"Resize", {8, 0}, kNever, [](const Site& s) {
       return needs_text(s, "coordinate_transformation_mode",
                         {"half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners", "tf_half_pixel_for_nn"});
     }, "use `half_pixel`, and crop with a Slice if need be", kImporters},
    {"Resize", {8, 0}, {8, 5}, [](const Site& s) { return needs_text(s, "mode", {"nearest", "linear"}); }, "use linear mode", kImporters},
    {"Resize", {8, 0}, kNever, too_many_resized, "resize in two steps", kImporters},
    {"Resize", {10, 3}, kNever, [](const Site& s) { return needs_integer(s, "antialias", 0); },
     "resize without antialiasing, or before the engine", kImporters},
    {"Resize", {10, 3}, kNever, [](const Site& s) { return needs_text(s, "keep_aspect_ratio_policy", {"stretch"}); },
     "compute the sizes yourself", kImporters},
    {"ScatterND", {10, 3}, kNever, [](const Site& s) { return needs_text(s, "reduction", {"none"}); },
     "flatten the indices, and use ScatterElements", kImporters},

    // Accepted, but with another meaning.
    {"ScatterND", {8, 2}, {10, 3}, ignored_reduction, "gather, combine and scatter, if no index repeats", kImporters, false},
    {"ScatterElements", {8, 2}, {10, 0}, ignored_reduction, "gather, combine and scatter, if no index repeats", kImporters, false},
    {"Resize", {8, 0}, {10, 3}, [](const Site& s) {
       return object_if(s.integer("antialias") != 0, kNoOperand, "ignores `antialias`, and computes another result");
     }, "resize without antialiasing, or before the engine", kImporters, false},
    {"NonMaxSuppression", {8, 0}, {8, 5}, [](const Site& /*s*/) {
       return Objection{"pads the result of NonMaxSuppression to a fixed size"};
     }, "expect rows of padding after the boxes that were kept", kOperatorDocs, false},
    {"Random*", {8, 0}, kNever, [](const Site& s) {
       return object_if(s.node.attribute("seed") != nullptr, kNoOperand, "ignores the `seed` of {}", s.node.op_type);
     }, "pass the noise as an input, if runs must repeat", kOperatorDocs, false},
    {"*", {8, 0}, {9, 0}, clamped_constant, "keep such numbers out of the engine, or split them into two int32", kImporters, false},
    {"*", {5, 1}, {8, 0}, clamped_constant, "keep such numbers out of the engine", kImporters},
};
// clang-format on

}  // namespace

std::span<const Restriction> attribute_restrictions() { return kRestrictions; }

}  // namespace cutaway::tensorrt
