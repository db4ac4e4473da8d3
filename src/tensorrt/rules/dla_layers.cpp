#include "tensorrt/rules/dla_layers.h"

#include <algorithm>

// The limits are from NvInfer.h (8.2 to 10.16), the chapter on DLA in TensorRT's developer guide, and
// operators/README.md of github.com/NVIDIA/Deep-Learning-Accelerator-SW.
namespace cutaway::tensorrt {
namespace {

using Verdict = std::optional<Breach>;

constexpr int64_t kLargestBatch = 4096;
constexpr int64_t kLargestAxis = 8192;
constexpr int64_t kLargestWindow = 8;
constexpr int64_t kBytes = 2;
constexpr Version kWithMoreUnaries{8, 7};  // From 8.6.12, which is later than any JetPack's 8.6.

Verdict outside(std::string_view what, const Ints& values, int64_t least, int64_t most, std::string remedy) {
  const auto value = std::ranges::find_if(values, [&](int64_t each) { return each < least || each > most; });
  if (value == values.end()) return {};
  return Breach{formatted("{} is {}, and DLA takes {} to {}", what, *value, least, most), std::move(remedy)};
}

Verdict first_of(std::initializer_list<Verdict> verdicts) {
  const auto broken = std::ranges::find_if(verdicts, &Verdict::has_value);
  return broken == verdicts.end() ? std::nullopt : *broken;
}

Verdict unless(bool holds, std::string reason, std::string remedy = "") {
  return holds ? Verdict() : Breach{std::move(reason), std::move(remedy)};
}

Verdict judge_tensor(const Type& type) {
  if (!is_static(type.shape))
    return Breach{formatted("{} is dynamic, and DLA needs static shapes", type), "give --shapes"};
  const Ints sizes = to_ints(type.shape);
  const auto batch_axes = std::max<int64_t>(type.rank() - 3, std::min(type.rank(), 1));
  return first_of(
      {outside("the batch", {product(std::span(sizes).first(batch_axes))}, 1, kLargestBatch, "use a smaller batch"),
       outside("an axis", {sizes.begin() + batch_axes, sizes.end()}, 1, kLargestAxis, "split the tensor"),
       unless(product(sizes) * kBytes < 1 << 30, "its tensors exceed the 1 GiB of a subgraph", "use a smaller batch")});
}

Verdict needs_images(const Site& s) {
  return unless(s.type(0)->rank() == 4,
                formatted("DLA takes {} only of rank 4, and this has rank {}", s.node.op_type, s.type(0)->rank()),
                "keep the tensor as [batch, channels, height, width]");
}

Verdict needs_constant_weights(const Site& s) {
  return unless(!s.is_at_run_time(1) && !s.is_at_run_time(2),
                formatted("DLA takes {} only with constant weights", s.node.op_type));
}

// The 16 banks of the convolution buffer must hold one filter, and the input rows that it covers.
Verdict judge_buffer(const Site& s, const Ints& kernel) {
  const int64_t channels = s.type(1)->dim(1).value();
  const int64_t rows = (kernel[0] - 1) * s.integer("dilations", 1) + 1;
  const int64_t weight_banks = divide_up(round_up(channels * product(kernel) * kBytes, 128), 32768);
  const int64_t row_entries = divide_up(divide_up(channels * kBytes, 32) * s.type(0)->dim(3).value(), 4);
  const int64_t banks = weight_banks + divide_up(row_entries * rows, 256);
  return unless(banks <= 16, formatted("it needs {} banks of the convolution buffer, which has 16", banks),
                "use a narrower image, fewer input channels or a lower kernel");
}

Verdict judge_convolution(const Site& s, const Dla& /*dla*/) {
  if (Verdict broken = first_of({needs_images(s), needs_constant_weights(s)})) return broken;
  const Ints kernel = s.kernel();
  const Ints pads = s.pads();
  bool pads_fit = true;
  for (size_t i = 0; i < pads.size(); ++i) pads_fit &= pads[i] < kernel[i % 2];
  return first_of({outside("the kernel", kernel, 1, 32, "use several smaller convolutions"),
                   outside("the stride", s.integers("strides"), 1, 8, "reach the stride in two convolutions"),
                   outside("the dilation", s.integers("dilations"), 1, 32, "use a smaller dilation"),
                   outside("the padding", pads, 0, 31, "use less padding"),
                   unless(pads_fit, formatted("the padding {} is not smaller than the kernel {}", pads, kernel),
                          "use less padding"),
                   judge_buffer(s, kernel)});
}

Verdict judge_deconvolution(const Site& s, const Dla& dla) {
  if (Verdict broken = first_of({needs_images(s), needs_constant_weights(s)})) return broken;
  const Ints kernel = s.kernel();
  const Ints strides = s.node.attribute("strides") ? s.integers("strides") : Ints{1, 1};
  const auto in_range = [](std::string_view what, const Ints& sizes) {
    const auto [low, high] = std::ranges::minmax(sizes);
    const bool is_line = low == 1 && (high == 64 || high == 96 || high == 128);
    return is_line ? Verdict() : outside(what, sizes, 1, low == high ? 22 : 32, "use a Resize and a Conv");
  };
  return first_of(
      {outside("the padding", s.pads(), 0, 0, "use no padding, and crop with a Slice"),
       outside("the number of groups", {s.integer("group", 1)}, 1, 1, "use one group, or a Resize and a Conv"),
       outside("the dilation", s.integers("dilations"), 1, 1, "use a Resize and a Conv"),
       in_range("the kernel", kernel), in_range("the stride", strides),
       unless(dla.version > Version{8, 2} || strides == kernel, "this release needs the stride to equal the kernel")});
}

Verdict judge_product(const Site& s, const Dla& /*dla*/) {
  return first_of(
      {needs_constant_weights(s), unless(s.integer("transA") == 0, "DLA does not transpose the first operand")});
}

Verdict judge_pool(const Site& s, const Dla& /*dla*/) {
  return first_of({needs_images(s),
                   outside("the window", s.kernel(), 1, kLargestWindow, "pool in several steps, with smaller windows"),
                   outside("the stride", s.integers("strides"), 1, 16, "pool in several steps"),
                   outside("the padding", s.pads(), 0, 7, "use less padding")});
}

Verdict judge_global_pool(const Site& s, const Dla& dla) {
  const bool takes_maximum = s.is("GlobalMaxPool ReduceMax");
  if (s.is("GlobalMaxPool") && dla.version >= kWithMoreUnaries) return needs_images(s);
  Breach breach{"it is a reduction, and DLA has no layer for that"};
  Ints axes = s.axes("axes", 1);
  std::ranges::sort(axes);
  if (s.type(0)->rank() != 4 || (s.is("Reduce*") && axes != Ints{2, 3})) return breach;
  const int64_t height = s.type(0)->dim(2).value();
  const int64_t width = s.type(0)->dim(3).value();
  const std::string_view pool = takes_maximum ? "MaxPool" : "AveragePool";
  breach.remedy =
      std::max(height, width) <= kLargestWindow
          ? formatted("replace it with {} with a kernel of {}x{}", pool, height, width)
          : formatted("replace it with a chain of {} nodes that covers {}x{}, each at most 8x8", pool, height, width);
  return breach;
}

Verdict judge_clip(const Site& s, const Dla& /*dla*/) {
  const auto bound = [&](std::string_view name, int position) {
    const std::vector<double> values = s.node.attribute(name) ? s.node.attribute(name)->reals : s.values(position);
    return values.empty() ? std::nullopt : std::optional(values.front());
  };
  const std::optional<double> high = bound("max", 2);
  return unless(bound("min", 1) == 0.0 && (high ? *high >= 1 && *high <= 127 : !s.has(2)),
                "DLA clips only from 0 to a constant between 1 and 127", "write it as Max and Min");
}

Verdict judge_concat(const Site& s, const Dla& /*dla*/) {
  bool all_computed = true;
  for (int position = 0; position < s.count(); ++position) all_computed &= s.is_at_run_time(position);
  return first_of({unless(s.axis(0) == std::max(s.type(0)->rank() - 3, 1),
                          formatted("it joins along axis {}, and DLA joins only channels", s.axis(0))),
                   unless(s.count() >= 2 && all_computed, "DLA joins only two or more computed tensors")});
}

Verdict judge_resize(const Site& s, const Dla& /*dla*/) {
  if (Verdict broken = needs_images(s)) return broken;
  const Ints from = to_ints(s.type(0)->shape);
  const Ints to = to_ints(s.result()->shape);
  const std::string mode = s.text("mode", "nearest");
  const bool is_old = s.is("Upsample") || s.opset() < 11;
  const std::string coordinates = s.text("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel");
  const std::string rounding = s.text("nearest_mode", is_old ? "floor" : "round_prefer_floor");
  const bool samples_fit = mode == "nearest" ? (coordinates == "asymmetric" && rounding == "floor") ||
                                                   (coordinates == "half_pixel" && rounding.starts_with("round"))
                                             : mode == "linear" && coordinates == "half_pixel";
  return first_of(
      {unless(from[0] == to[0] && from[1] == to[1] && to[2] % from[2] == 0 && to[3] % from[3] == 0,
              "DLA only enlarges height and width, by whole factors", "use a whole factor"),
       unless(samples_fit, formatted("DLA does not resize in {} mode with {} coordinates", mode, coordinates),
              "use nearest mode with `asymmetric` and `floor`, or linear mode with `half_pixel`"),
       outside("the factor", {to[2] / from[2], to[3] / from[3]}, 1, mode == "nearest" ? 32 : 4,
               "resize in several steps")});
}

Verdict judge_softmax(const Site& s, const Dla& dla) {
  const int64_t axis = s.axis(s.opset() < 13 ? 1 : -1);
  const int64_t length = s.type(0)->dim(axis).value();
  const bool stands_alone = s.type(0)->count() == s.type(0)->dim(0) * length;
  return first_of(
      {unless(dla.chip == Chip::orin, "only Orin's DLA has a softmax", "take the softmax outside the engine"),
       unless(axis != 0, "DLA takes no softmax over the batch"),
       outside("the softmax's axis", {length}, 1, stands_alone ? kLargestAxis : 1024, "")});
}

Verdict judge_slice(const Site& s, const Dla& dla) {
  bool is_constant = true;
  for (int position = 1; position < s.count(); ++position) is_constant &= !s.is_at_run_time(position);
  return first_of({unless(dla.version > Version{8, 2}, "this release has no slice on DLA"), needs_images(s),
                   unless(is_constant, "DLA slices only by constants"),
                   unless(s.type(0)->dim(0) == s.result()->dim(0), "DLA does not slice the batch"),
                   unless(std::ranges::count(s.values(4), 1.0) == std::ssize(s.values(4)),
                          "DLA slices only with a step of 1", "use a strided convolution")});
}

Verdict judge_shuffle(const Site& s, const Dla& dla) {
  const auto joins_or_cuts = [&](const OnnxNode* other) {
    return other && Site{s.network, *other}.is("Slice Split Concat");
  };
  const bool has_neighbour = joins_or_cuts(s.network.producer(s.input(0))) ||
                             std::ranges::any_of(s.network.readers(s.node.outputs[0]), joins_or_cuts);
  if (Verdict broken =
          first_of({unless(dla.chip == Chip::orin, "only Orin's DLA reshapes and transposes"), needs_images(s)}))
    return broken;
  if (s.result()->rank() != 4)
    return Breach{formatted("DLA reshapes only to rank 4, and this gives rank {}", s.result()->rank())};
  return first_of(
      {unless(s.result()->dim(0) == s.type(0)->dim(0) && (s.is("Reshape") || s.integer("perm", 1) == 0),
              "DLA does not move the batch axis"),
       unless(s.is("Transpose") || !has_neighbour, "DLA takes no reshape directly next to a Slice or a Concat")});
}

Verdict judge_comparison(const Site& s, const Dla& /*dla*/) {
  return Breach{formatted("DLA runs {} only in int8", s.node.op_type)};
}

Verdict judge_newer_unary(const Site& s, const Dla& dla) {
  return unless(dla.version >= kWithMoreUnaries, formatted("DLA has {} only from TensorRT 8.6.12", s.node.op_type),
                s.is("Div") ? "multiply by the reciprocal" : "");
}

struct Layer {
  std::string_view op_types;
  Verdict (*judge)(const Site& site, const Dla& dla);  // Null if there is no limit of its own.
};

constexpr Layer kLayers[] = {
    {"Relu Sigmoid Tanh LeakyRelu Abs Add Sub Mul Sum Max Min", nullptr},
    {"Conv", judge_convolution},
    {"ConvTranspose", judge_deconvolution},
    {"Gemm MatMul PRelu BatchNormalization", judge_product},
    {"MaxPool AveragePool", judge_pool},
    {"GlobalAveragePool GlobalMaxPool ReduceMean ReduceMax", judge_global_pool},
    {"Clip", judge_clip},
    {"Concat", judge_concat},
    {"Resize Upsample", judge_resize},
    {"Softmax", judge_softmax},
    {"Slice Split", judge_slice},
    {"Reshape Transpose", judge_shuffle},
    {"Equal Greater Less", judge_comparison},
    {"Sin Cos Atanh Div Pow", judge_newer_unary},
    {"LRN",
     [](const Site& s, const Dla& /*dla*/) {
       return unless(s.integer("size") % 2 == 1 && s.integer("size") >= 3 && s.integer("size") <= 9,
                     formatted("the window is {}, and DLA takes 3, 5, 7 or 9", s.integer("size")));
     }},
};

struct Substitute {
  std::string_view op_types;
  std::string_view remedy;
};

constexpr Substitute kSubstitutes[] = {
    {"InstanceNormalization GroupNormalization LayerNormalization RMSNormalization",
     "train with BatchNormalization, which folds into the convolution before it"},
    {"HardSigmoid", "write it as Clip(x + 3, 0, 6) * (1/6)"},
    {"HardSwish", "write it as x * Clip(x + 3, 0, 6) * (1/6)"},
    {"Gelu Erf Mish Swish Elu Selu Softplus", "train with ReLU, or with x * Sigmoid(x)"},
    {"Pad", "move the padding into the `pads` of the next convolution or pool"},
    {"Flatten Squeeze Unsqueeze", "use a Reshape that keeps four axes"},
    {"Neg", "multiply by -1"},
    {"DepthToSpace SpaceToDepth", "write it as a strided ConvTranspose or Conv"},
    {"QuantizeLinear DequantizeLinear", "turn the scales into a calibration cache, and remove these nodes"},
};

}  // namespace

std::optional<Breach> dla_breach(const Site& site, const Dla& dla) {
  const auto layer = std::ranges::find_if(kLayers, [&](const Layer& each) { return site.is(each.op_types); });
  if (layer == std::end(kLayers) || !site.node.domain.empty()) {
    const auto other =
        std::ranges::find_if(kSubstitutes, [&](const Substitute& each) { return site.is(each.op_types); });
    return Breach{"DLA has no layer for it", std::string(other == std::end(kSubstitutes) ? "" : other->remedy)};
  }
  if (!is_float(site.type(0)->dtype))
    return Breach{formatted("DLA does not compute in {}", long_name(site.type(0)->dtype))};
  for (int position = 0; position < site.count(); ++position) {
    if (position > 0 && !site.is_at_run_time(position)) continue;
    if (Verdict broken = judge_tensor(*site.type(position))) return broken;
  }
  if (Verdict broken = judge_tensor(*site.result())) return broken;
  return layer->judge ? layer->judge(site, dla) : Verdict();
}

}  // namespace cutaway::tensorrt
