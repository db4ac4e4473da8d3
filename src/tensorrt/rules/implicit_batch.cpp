#include <algorithm>

#include "tensorrt/rules/restriction.h"

// TensorRT 5.1 strips axis 0 from every computed tensor, and no operator may touch it. Constants keep theirs.
namespace cutaway::tensorrt {
namespace {

constexpr Version kFrom{5, 1};
constexpr Version kExplicitBatch{8, 0};  // The first release with an explicit batch whose parser was studied.
constexpr std::string_view kSource = "builtin_op_importers.cpp of onnx-tensorrt, branch 5.1";
constexpr std::string_view kKeepBatch = "keep the batch as axis 0 of every tensor, and work on the other axes";

Objection touches_batch(const Site& s, bool touches) {
  return object_if(touches && s.is_computed(0), 0, "does not let {} touch the batch axis, which is implicit",
                   s.node.op_type);
}

Objection constant_in_concat(const Site& s) {
  for (int position = 0; position < s.count(); ++position) {
    if (s.is_stored(position))
      return {"refuses constant inputs to Concat, with `Assertion failed: input.is_tensor()`", position};
  }
  return {};
}

Objection reshapes_batch(const Site& s) {
  if (!s.type(0) || !s.result() || s.type(0)->rank() == 0) return {};
  return touches_batch(s, s.result()->rank() == 0 || s.result()->dim(0) != s.type(0)->dim(0));
}

Objection lists_batch_axis(const Site& s) {
  const Ints axes = s.axes("axes", s.is("Slice") ? 3 : 1);
  return touches_batch(s, std::ranges::count(axes, 0) > 0 || (axes.empty() && s.is("Reduce*")));
}

Objection unusual_pad(const Site& s) {
  const Ints pads = s.integers("pads");
  const OnnxAttribute* fill = s.node.attribute("value");
  const bool is_spatial = pads.size() == 8 && pads[0] == 0 && pads[1] == 0 && pads[4] == 0 && pads[5] == 0;
  const bool is_zero = s.text("mode", "constant") == "constant" && (!fill || fill->reals == std::vector{0.0});
  return object_if(!is_spatial || !is_zero, 0, "pads only height and width, with zeros, by the attribute `pads`");
}

Objection unusual_upsample(const Site& s) {
  const Ints axes = s.resized_axes();
  const bool is_spatial = !s.has_rank_outside(0, 4, 4) && (axes.empty() || axes.front() >= 2);
  return object_if(!is_spatial || s.text("mode", "nearest") != "nearest", 0,
                   "upsamples only height and width, in nearest mode");
}

// clang-format off
constexpr Restriction kRestrictions[] = {
    {"Concat", kFrom, {6, 0}, constant_in_concat, "feed the constant as an input of the network, or concatenate outside the engine", kSource},
    {"Concat", kFrom, kExplicitBatch, [](const Site& s) {
       return object_if(s.has_integers(0), 0, "takes no integers in Concat, so shapes cannot be computed");
     }, "write shapes as constants; in PyTorch, use `flatten(x, 1)` in place of `x.view(x.size(0), -1)`", kSource},
    {"Reshape", kFrom, kExplicitBatch, needs_constant<1>,
     "write the shape as a constant; in PyTorch, use `flatten(x, 1)` in place of `x.view(x.size(0), -1)`", kSource},
    {"Reshape", kFrom, kExplicitBatch, reshapes_batch, kKeepBatch, kSource},
    {"Flatten", kFrom, kExplicitBatch, [](const Site& s) {
       return object_if(s.axis(1) != 1, 0, "takes Flatten only at axis 1, but this is at {}", s.axis(1));
     }, kKeepBatch, kSource},
    {"Transpose", kFrom, kExplicitBatch, [](const Site& s) { return touches_batch(s, s.integer("perm", 1) != 0); }, kKeepBatch, kSource},
    {"Concat Gather Split ArgMax ArgMin", kFrom, kExplicitBatch, [](const Site& s) { return touches_batch(s, s.axis(0) == 0); }, kKeepBatch, kSource},
    {"Softmax LogSoftmax TopK", kFrom, kExplicitBatch, [](const Site& s) { return touches_batch(s, s.axis(1) == 0); }, kKeepBatch, kSource},
    {"Squeeze Unsqueeze Slice Reduce*", kFrom, kExplicitBatch, lists_batch_axis, kKeepBatch, kSource},
    {"Conv ConvTranspose AveragePool MaxPool", kFrom, kExplicitBatch, [](const Site& s) {
       return object_if(s.has_rank_outside(0, 3, 4), 0, "takes {} only in one or two dimensions", s.node.op_type);
     }, "work on two-dimensional slices", kSource},
    {"Conv ConvTranspose", kFrom, kExplicitBatch, needs_constants<1, 2>, kFoldFirst, kSource},
    {"BatchNormalization InstanceNormalization", kFrom, kExplicitBatch, needs_constants<1, 4>, kFoldFirst, kSource},
    {"ConvTranspose", kFrom, kExplicitBatch, [](const Site& s) {
       return object_if(s.text("auto_pad", "NOTSET") != "NOTSET", kNoOperand, "takes no `auto_pad` in a ConvTranspose");
     }, "give `pads` in its place", kSource},
    {"Slice TopK MaxPool AveragePool Dropout", kFrom, kExplicitBatch, [](const Site& s) {
       return object_if(s.opset() >= 10, kNoOperand, "takes {} only up to opset 9, but the model has opset {}", s.node.op_type, s.opset());
     }, "export with opset 9", kSource},
    {"Pad", kFrom, kExplicitBatch, unusual_pad, "export with opset 9, and pad with zeros", kSource},
    {"Upsample", kFrom, kExplicitBatch, unusual_upsample, "use nearest mode, or a ConvTranspose", kSource},
    {"Upsample", kFrom, kExplicitBatch, needs_constant<1>, kFoldFirst, kSource},
    {"Cast", kFrom, kExplicitBatch, [](const Site& s) {
       const bool widens = s.has_dtype(0, DType::f16) && s.integer("to") == dtype_to_onnx(DType::f32);
       return object_if(s.type(0) && !widens, 0, "casts only from float16 to float32");
     }, "cast outside the engine", kSource},
    {"Constant", kFrom, kExplicitBatch, [](const Site& s) {
       return object_if(s.has_output(0) && s.network.is_output(s.node.outputs[0]), kNoOperand, "takes no constant as an output of the network");
     }, "remove that output", kModelImporter},
};
// clang-format on

}  // namespace

std::span<const Restriction> implicit_batch_restrictions() { return kRestrictions; }

}  // namespace cutaway::tensorrt
