#include "analysis/trtexec/shapes.h"

#include <algorithm>

#include "analysis/parse.h"
#include "analysis/trtexec/console.h"
#include "base/codes.h"

namespace cutaway::trtexec {
namespace {

// An exact name beats a wildcard.
std::optional<Ints> shape_in(const Flags& flags, std::string_view flag, const std::string& input) {
  std::optional<Ints> found;
  for (const auto& [pattern, sizes] : flags.pairs(flag)) {
    if (!matches(pattern, input) || (found && pattern != input)) continue;
    found = sizes.empty() ? Ints() : parse_sizes(sizes);
    if (!found)
      throw Error(codes::usage, "Invalid shape in --{}: `{}`", flag, sizes).help("give sizes such as 1x3x224x224");
    if (pattern == input) break;
  }
  return found;
}

std::optional<Ints> first_shape(const Flags& flags, std::initializer_list<std::string_view> order,
                                const std::string& input) {
  std::optional<Ints> found;
  for (const std::string_view flag : order) {
    const std::optional<Ints> shape = shape_in(flags, flag, input);
    if (!found) found = shape;
  }
  return found;
}

void check_names(const Flags& flags, const std::vector<TensorInfo>& inputs) {
  std::vector<std::string> names;
  for (const TensorInfo& input : inputs) names.push_back(input.name);
  for (const std::string_view flag : {"shapes", "minShapes", "optShapes", "maxShapes"}) {
    for (const auto& [pattern, sizes] : flags.pairs(flag)) {
      if (std::ranges::any_of(names, [&](const std::string& name) { return matches(pattern, name); })) continue;
      throw Error(codes::input_name, "Cannot find input tensor with name \"{}\" in the network inputs!", pattern)
          .help("the inputs are: {}", joined(names, ", "));
    }
  }
}

}  // namespace

Shapes read_shapes(const Flags& flags, const std::vector<TensorInfo>& inputs, bool quietly) {
  check_names(flags, inputs);
  if (!quietly && (flags.has("minShapes") || flags.has("maxShapes"))) {
    inform("The engine takes every size, also outside --minShapes and --maxShapes, and is tuned for the opt shapes.");
  }
  const bool gives_any =
      flags.has("shapes") || flags.has("optShapes") || flags.has("minShapes") || flags.has("maxShapes");
  Shapes shapes;
  for (const TensorInfo& input : inputs) {
    std::optional<Ints> build = first_shape(flags, {"optShapes", "shapes", "maxShapes", "minShapes"}, input.name);
    const bool is_fixed = is_static(input.type.shape) && !input.rank_is_open;
    if (!quietly && build && is_fixed && *build == to_ints(input.type.shape)) {
      warn("Input {} is static, and the shape given for it agrees. TensorRT would refuse the flag.", input.name);
    }
    if (!gives_any && !is_fixed && !input.rank_is_open && !flags.has("loadEngine")) {
      build.emplace();
      for (const Size& size : input.type.shape) build->push_back(size.is_constant() ? size.value() : 1);
      warn(
          "Dynamic dimensions required for input: {}, but no shapes were provided. Automatically overriding shape to: "
          "{}",
          input.name, dimensions(*build));
    }
    if (!build) continue;
    shapes.build.emplace_back(input.name, *build);
    shapes.run.emplace_back(input.name, shape_in(flags, "shapes", input.name).value_or(*build));
  }
  return shapes;
}

}  // namespace cutaway::trtexec
