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

void check_order(const std::string& input, std::string_view low_name, const Ints& low, std::string_view high_name,
                 const Ints& high) {
  if (std::ranges::equal(low, high, std::less_equal())) return;
  throw Error(codes::usage, "Invalid profile for input {}: {} is {}, but {} is {}", input, low_name, dimensions(low),
              high_name, dimensions(high))
      .help("give shapes of one rank, with min <= opt <= max on each axis");
}

}  // namespace

Shapes read_shapes(const Flags& flags, const std::vector<TensorInfo>& inputs, bool quietly) {
  check_names(flags, inputs);
  const bool gives_any =
      flags.has("shapes") || flags.has("optShapes") || flags.has("minShapes") || flags.has("maxShapes");
  Shapes shapes;
  for (const TensorInfo& input : inputs) {
    // As in trtexec, --shapes is the build's only where the profile says nothing of the input.
    std::optional<Ints> build = first_shape(flags, {"optShapes", "maxShapes", "minShapes", "shapes"}, input.name);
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
    const Ints least = shape_in(flags, "minShapes", input.name).value_or(*build);
    const Ints most = shape_in(flags, "maxShapes", input.name).value_or(*build);
    const Ints run = shape_in(flags, "shapes", input.name).value_or(*build);
    check_order(input.name, "min", least, "opt", *build);
    check_order(input.name, "opt", *build, "max", most);
    const bool is_inside =
        std::ranges::equal(least, run, std::less_equal()) && std::ranges::equal(run, most, std::less_equal());
    if (!quietly && !is_inside && !flags.has("loadEngine")) {
      warn("Input {} runs at {}, outside its profile of {} to {}. TensorRT would refuse that.", input.name,
           dimensions(run), dimensions(least), dimensions(most));
    }
    shapes.build.emplace_back(input.name, *build);
    if (least != *build) shapes.least.emplace_back(input.name, least);
    if (most != *build) shapes.most.emplace_back(input.name, most);
    shapes.run.emplace_back(input.name, run);
  }
  return shapes;
}

}  // namespace cutaway::trtexec
