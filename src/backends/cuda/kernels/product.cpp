#include "backends/cuda/kernels/product.h"

#include <algorithm>
#include <cstring>

#include "backends/cuda/codegen/generate.h"
#include "ops/linear.h"

namespace cutaway::cuda {
namespace {

constexpr int64_t kMostElements = int64_t{1} << 30;  // The kernels index with 32 bits, and overshoot by a tile.

// Lays rows out over the batch and the two sweeps, in as few of them as their strides allow.
bool set_rows(Product& product, const Ints& sizes, const Ints& strides) {
  std::vector<Sweep> axes;
  for (size_t axis = 0; axis + 1 < sizes.size(); ++axis) {
    int64_t size = sizes[axis];
    if (size == 1) continue;
    if (!axes.empty() && axes.back().pitch == size * strides[axis]) {
      size *= axes.back().size;
      axes.pop_back();
    }
    axes.push_back({.size = size, .pitch = strides[axis], .outputs = size});
  }
  if (axes.size() > 3) return false;
  axes.insert(axes.begin(), 3 - axes.size(), Sweep{});
  product.batch = axes[0].size;
  product.image_pitch = axes[0].pitch;
  product.y = axes[1];
  product.x = axes[2];
  return true;
}

bool describe_matmul(Product& product, const Group& group) {
  const View& image = group.operands[0];
  const View& weights = group.operands[1];
  const size_t rank = weights.sizes.size();
  const int64_t depth = weights.sizes[rank - 2];
  const int64_t columns = weights.sizes[rank - 1];
  if (cutaway::product(weights.sizes) != depth * columns) return false;
  product.weights.sizes = {columns, 1, 1, depth};
  product.weights.strides = {weights.strides[rank - 1], 0, 0, weights.strides[rank - 2]};
  return set_rows(product, image.sizes, image.strides);
}

bool describe_conv(Product& product, const Group& group, const Conv& conv) {
  const View& image = group.operands[0];
  const Window& window = conv.window;
  if (window.rank() != 1 && window.rank() != 2) return false;
  const auto sweep = [&](int axis) {
    return Sweep{image.sizes[axis + 1],
                 image.strides[axis + 1],
                 group.anchor_type.dim(axis + 1).value(),
                 group.operands[1].sizes[axis + 1],
                 window.strides[axis],
                 window.dilations[axis],
                 window.pad_before[axis].value()};
  };
  product.groups = conv.groups;
  product.batch = image.sizes[0];
  product.image_pitch = image.strides[0];
  product.x = sweep(window.rank() - 1);
  if (window.rank() == 2) {
    product.y = sweep(0);
  } else {
    product.weights.sizes.insert(product.weights.sizes.begin() + 1, 1);
    product.weights.strides.insert(product.weights.strides.begin() + 1, 0);
  }
  if (product.y.pad < 0 || product.x.pad < 0) return false;
  return !product.y.is_plain() || !product.x.is_plain() || set_rows(product, image.sizes, image.strides);
}

// A bias is loaded along with the image, and would take twice as long if it had to come from memory.
std::string prefetch_constants(const Group& group) {
  std::string text = "__device__ __forceinline__ void prefetch_constants(const Buffers& buffers) {\n";
  for (int input = 0; input < std::ssize(group.inputs); ++input) {
    const Value value = group.inputs[input];
    if (value.as<Constant>() == nullptr || !epilogue_reads(group, input)) continue;
    text += formatted("  prefetch_lines(buffers.at[{}], {});\n", input,
                      divide_up(static_cast<int64_t>(value.type().bytes()), 128));
  }
  return text + "}";
}

}  // namespace

std::optional<Product> as_product(const Group& group, const Target& target) {
  if (!group.anchor || !(group.anchor->is<MatMul>() || group.anchor->is<Conv>())) return {};
  const View& image = group.operands[0];
  const View& weights = group.operands[1];
  const auto* constant = group.inputs[weights.buffer].as<Constant>();
  const DType dtype = group.operand_types[0].dtype;
  if (constant == nullptr || !has_tensor_cores_for(dtype, target)) return {};
  if (image.buffer == weights.buffer || epilogue_reads(group, weights.buffer)) return {};
  if (!is_half(image.dtype) && image.dtype != DType::f32) return {};
  if (constant->tensor.count() == 0 || product(image.sizes) == 0) return {};
  if (std::max({group.inputs[image.buffer].type().count().value(), group.anchor_type.count().value(),
                constant->tensor.count()}) > kMostElements) {
    return {};
  }

  Product product;
  product.group = std::make_shared<const Group>(group);
  product.dtype = dtype;
  product.image_input = image.buffer;
  product.stored = image.dtype;
  product.offset = image.offset;
  product.all_channels = image.sizes.back();
  product.channel_pitch = image.strides.back();
  product.weights_input = weights.buffer;
  product.constant = constant->tensor;
  product.weights = weights;
  const auto* conv = group.anchor->as<Conv>();
  if (!(conv != nullptr ? describe_conv(product, group, *conv) : describe_matmul(product, group))) return {};

  // An axis of one element may have any stride. The copy engine wants a plausible one.
  if (product.x.size == 1) product.x.pitch = round_up(product.all_channels, 8);
  if (product.y.size == 1) product.y.pitch = product.x.size * product.x.pitch;
  if (product.batch == 1) product.image_pitch = product.y.size * product.y.pitch;
  return product;
}

std::optional<ProductPair> as_product_pair(const Group& first, const Group& second, const Target& target) {
  if (!first.anchor || !second.anchor || second.operands.empty() || !can_return(first)) return {};
  const View& between = second.operands[0];
  if (second.inputs[between.buffer] != first.outputs[0] || epilogue_reads(second, between.buffer)) return {};
  const auto [first_group, second_group] = with_joint_inputs(first, second);
  const std::optional<Product> before = as_product(first_group, target);
  const std::optional<Product> after = as_product(second_group, target);
  if (!before || !after || before->groups != 1 || before->dtype != after->dtype || between.dtype != after->dtype)
    return {};
  if (!between.is_dense() || after->all_channels != before->columns() ||
      product(between.sizes) != before->rows() * before->columns())
    return {};
  return ProductPair{*before, *after};
}

std::optional<ProductSum> as_product_sum(const Group& first, const Group& second, const Target& target) {
  if (!as_product(first, target) || !as_product(second, target)) return {};
  auto [addend_group, main_group] = with_joint_inputs(first, second);
  const std::optional<SimpleEpilogue> inner = as_simple_epilogue(addend_group);
  const std::optional<SimpleEpilogue> outer = as_simple_epilogue(main_group);
  if (!inner || inner->residual || inner->activation || inner->clamp) return {};
  if (!outer || !outer->residual || outer->bias == outer->residual) return {};
  if (second.inputs[*outer->residual] != first.outputs[0] || second.operands[0].buffer == outer->residual) return {};
  if (first.kernel.extents != second.kernel.extents) return {};

  const auto loads = [](std::optional<int> input) {
    return [input](const Instruction& step) { return step.kind == Instruction::Kind::load && step.buffer == input; };
  };
  const Instruction bias = inner->bias ? *std::ranges::find_if(addend_group.kernel.body, loads(inner->bias))
                                       : Instruction{.value = Scalar(0.0)};
  std::ranges::replace_if(main_group.kernel.body, loads(outer->residual), bias);
  const std::optional<Product> main = as_product(main_group, target);
  const std::optional<Product> addend = as_product(addend_group, target);
  if (!main || !addend || main->groups != 1 || addend->groups != 1 || main->dtype != addend->dtype) return {};
  return ProductSum{*main, *addend};
}

std::optional<MappedProduct> as_mapped_product(const Group& first, const Group& second, const Target& target) {
  constexpr int64_t kMostColumns = 384;  // Each tile of columns computes the map again.
  if (first.anchor || !second.anchor || second.operands.empty() || !can_return(first)) return {};
  const View& between = second.operands[0];
  if (second.inputs[between.buffer] != first.outputs[0] || epilogue_reads(second, between.buffer)) return {};
  if (!between.is_dense() || product(between.sizes) != product(first.kernel.extents)) return {};
  const auto [map, joint] = with_joint_inputs(first, second);
  const std::optional<Product> matrix = as_product(joint, target);
  if (!matrix || !matrix->is_matrix() || matrix->groups != 1 || !matrix->has_vectors_of(8)) return {};
  if (matrix->columns() > kMostColumns) return {};
  return MappedProduct{map, *matrix};
}

bool Product::has_vectors_of(int64_t elements) const {
  const int64_t channels_read = is_depthwise() ? all_channels : channels();
  return stored == dtype && channel_pitch == 1 &&
         std::ranges::all_of(Ints{offset, image_pitch, y.pitch, x.pitch, all_channels, channels_read},
                             [&](int64_t value) { return value % elements == 0; });
}

std::optional<Product> Product::in_bands_of(int64_t width) const {
  if (is_depthwise()) return {};
  Product banded = *this;
  for (banded.band_groups = 1; banded.has_bands(); ++banded.band_groups) {
    if (banded.band_columns() % width == 0 && banded.channels() % 8 == 0) break;
  }
  if (banded.band_groups > 1 && banded.channels() > 8 * width) return {};
  return banded;
}

Tensor Product::dense_weights() const {
  const Tensor own = constant.strided(weights.offset, weights.sizes, weights.strides).converted(dtype);
  if (band_groups == 1) return own;
  Tensor dense(dtype, {columns(), taps(), channels()});
  std::memset(dense.data(), 0, dense.bytes());
  const int64_t own_channels = weights.sizes[3];
  for (int64_t line = 0; line < columns() * taps(); ++line) {
    const int64_t owner = line / taps() / (columns() / groups);
    const int64_t first_read = std::min(owner / band_groups * band_groups, groups - band_groups);
    std::copy_n(own.data<uint16_t>() + line * own_channels, own_channels,
                dense.data<uint16_t>() + line * channels() + (owner - first_read) * own_channels);
  }
  return dense;
}

PackedInput Product::packing(std::string_view name, std::function<Tensor(const Product&)> pack) const {
  return {
      weights_input, constant,
      formatted("{} {} {}/{} {}{}{}", name, dtype, groups, band_groups, weights.offset, weights.sizes, weights.strides),
      [pack = std::move(pack), product = *this] { return pack(product); }};
}

void Product::define(SourceText& text, int64_t lanes, bool returns_result) const {
  text.add(print_epilogue(*group, static_cast<int>(lanes), {.returns = returns_result}))
      .add(prefetch_constants(*group))
      .alias("T", dtype)
      .alias("Stored", stored)
      .define({{"kLanes", lanes}, {"kImageBuffer", image_input}, {"kImageOffset", offset}})
      .define(
          {{"kBatch", batch}, {"kImagePitch", image_pitch}, {"kChannels", channels()}, {"kAllChannels", all_channels}})
      .define({{"kChannelPitch", channel_pitch}, {"kColumns", columns()}, {"kBandColumns", band_columns()}})
      .define({{"kSizeY", y.size}, {"kPitchY", y.pitch}, {"kOutputsY", y.outputs}, {"kTapsY", y.taps}})
      .define({{"kStrideY", y.stride}, {"kDilationY", y.dilation}, {"kPadY", y.pad}, {"kIsPaddedY", y.is_padded()}})
      .define({{"kSizeX", x.size}, {"kPitchX", x.pitch}, {"kOutputsX", x.outputs}, {"kTapsX", x.taps}})
      .define({{"kStrideX", x.stride}, {"kDilationX", x.dilation}, {"kPadX", x.pad}, {"kIsPaddedX", x.is_padded()}});
}

}  // namespace cutaway::cuda
