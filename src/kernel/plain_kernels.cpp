#include "kernel/coordinates.h"
#include "kernel/edit.h"
#include "kernel/group.h"
#include "ops/linear.h"

// The kernels of group.h that stand in for an anchor, or for a part of its group.
namespace cutaway {
namespace {

using Kind = Instruction::Kind;

int convert(Kernel& kernel, int argument, DType to, bool soft) {
  if (kernel.body[argument].dtype == to) return argument;
  return append(kernel, {.kind = Kind::cast, .dtype = to, .arguments = {argument}, .cast = {to, soft && is_half(to)}});
}

int load(Kernel& kernel, const View& view, Coordinates at, std::vector<Guard> guards = {}) {
  if (view.period != 0) at[0] = at[0] % view.period;
  Index index = view.offset;
  for (size_t axis = 0; axis < at.size(); ++axis) index = index + at[axis] * view.strides[axis];
  std::erase_if(guards, [](const Guard& guard) { return guard.always_holds(); });
  return append(kernel,
                {.kind = Kind::load, .dtype = view.dtype, .index = index, .guards = guards, .buffer = view.buffer});
}

// Finishes `kernel` with the group's epilogue, in which instruction `anchor` gives the anchor's result.
Kernel with_epilogue(Kernel kernel, const Group& group, int anchor) {
  std::vector<int> numbers;
  for (Instruction instruction : group.kernel.body) {
    renumber(instruction, numbers);
    numbers.push_back(instruction.kind == Kind::anchor ? anchor : append(kernel, std::move(instruction)));
  }
  simplify_axes(kernel);
  return kernel;
}

// These two add the domain to `kernel`, and load the factors for the result at `at`.
std::vector<int> product_factors(Kernel& kernel, const Group& group, const Coordinates& at) {
  const View& a = group.operands[0];
  const View& b = group.operands[1];
  Coordinates left = unbroadcast(at, a.sizes);
  Coordinates right = unbroadcast(at, b.sizes);
  left.back() = right[right.size() - 2] = Index::axis(2, kernel.extents.emplace_back(a.sizes.back()));
  return {load(kernel, a, left), load(kernel, b, right)};
}

std::vector<int> convolution_factors(Kernel& kernel, const Group& group, const Coordinates& at) {
  const auto* forward = group.anchor->as<Conv>();
  const Window& window = forward ? forward->window : group.anchor->as<ConvTranspose>()->window;
  const int64_t groups = forward ? forward->groups : group.anchor->as<ConvTranspose>()->groups;
  const View& image = group.operands[0];
  const View& weights = group.operands[1];
  const Ints domain(weights.sizes.begin() + 1, weights.sizes.end());
  kernel.extents.insert(kernel.extents.end(), domain.begin(), domain.end());

  Coordinates tap = axes_over(domain, 2);
  Coordinates pixel = at;
  std::vector<Guard> guards;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const Index reach = tap[axis] * window.dilations[axis] - window.pad_before[axis].value();
    if (forward) {
      pixel[axis + 1] = at[axis + 1] * window.strides[axis] + reach;
    } else {
      pixel[axis + 1] = (at[axis + 1] - reach) / window.strides[axis];
      guards.push_back({(at[axis + 1] - reach) % window.strides[axis], 1});
    }
    guards.push_back({pixel[axis + 1], image.sizes[axis + 1]});
  }
  pixel.back() = at.back() / (weights.sizes[0] / groups) * domain.back() + tap.back();
  tap.insert(tap.begin(), at.back());
  return {load(kernel, image, pixel, guards), load(kernel, weights, tap)};
}

}  // namespace

Kernel detached_epilogue(const Group& group, DType anchor_stored_as) {
  Kernel kernel{group.kernel.extents, 2};
  const View result{static_cast<int>(group.inputs.size()), anchor_stored_as, 0, kernel.extents, {kernel.extents[1], 1}};
  const int anchor = convert(kernel, load(kernel, result, axes_over(kernel.extents)), group.anchor_type.dtype, true);
  return with_epilogue(std::move(kernel), group, anchor);
}

Kernel plain_kernel(const Group& group) {
  Kernel kernel{group.kernel.extents, 2};
  const DType dtype = group.anchor_type.dtype;
  const Coordinates at =
      unflattened(flattened(axes_over(kernel.extents), kernel.extents), to_ints(group.anchor_type.shape));
  std::vector<int> factors =
      group.anchor->is<MatMul>() ? product_factors(kernel, group, at) : convolution_factors(kernel, group, at);
  for (int& factor : factors) factor = convert(kernel, factor, dtype, false);
  int total = append(kernel, {.kind = Kind::map, .dtype = dtype, .arguments = factors, .fn = Fn::mul});
  if (product(std::span(kernel.extents).subspan(2)) > 1) {
    total = append(kernel, {.kind = Kind::reduce, .dtype = dtype, .arguments = {total}, .reduction = Reduction::sum});
  }
  return with_epilogue(std::move(kernel), group, total);
}

Kernel copy_kernel(const View& view, DType to) {
  Kernel kernel{view.sizes, static_cast<int>(view.sizes.size())};
  const Coordinates at = axes_over(view.sizes);
  View source = view;
  source.buffer = 0;
  const int value = convert(kernel, load(kernel, source, at), to, false);
  append(kernel, {.kind = Kind::store, .dtype = to, .arguments = {value}, .index = flattened(at, view.sizes)});
  simplify_axes(kernel);
  return kernel;
}

}  // namespace cutaway
