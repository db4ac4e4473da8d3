#include "engine/inputs.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/codes.h"
#include "evaluate/binding.h"
#include "evaluate/evaluate.h"
#include "ops/builder.h"

namespace cutaway {
namespace {

std::string listed(const std::vector<TensorInfo>& inputs) {
  std::vector<std::string> entries;
  for (const TensorInfo& input : inputs) entries.push_back(formatted("`{}`: {}", input.name, input.type));
  return inputs.empty() ? "no inputs" : joined(entries, ", ");
}

// What to do with an image that would fit with its channels at the other end, or nothing.
std::string layout_hint(const Shape& wanted, Ints given) {
  const bool lacks_batch = given.size() + 1 == wanted.size();
  if (lacks_batch) given.insert(given.begin(), 1);
  const int64_t rank = std::ssize(given);
  if (given.size() != wanted.size() || rank < 3 || (lacks_batch && rank == 3)) return "";
  if (Bindings unused; try_bind(wanted, given, unused)) return "";
  const int64_t first = rank == 3 ? 0 : 1;
  for (const bool is_channels_last : {true, false}) {
    Ints order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + first, is_channels_last ? order.end() - 1 : order.begin() + first + 1, order.end());
    Ints moved;
    for (const int64_t axis : order) moved.push_back(given[axis]);
    if (Bindings unused; !try_bind(wanted, moved, unused)) continue;
    const char* last = "last (NHWC)";
    const char* front = "first (NCHW)";
    return formatted("its channels seem to come {}, and the model's come {}: give `x{}.transpose({})`",
                     is_channels_last ? last : front, is_channels_last ? front : last, lacks_batch ? "[None]" : "",
                     joined(order, ", "));
  }
  return "";
}

void bind_shape(const TensorInfo& input, const Ints& shape, Bindings& bindings) {
  const Bindings before = bindings;
  const bool is_valid = std::ranges::all_of(shape, [](int64_t size) { return size >= 0; });
  if (is_valid && (input.rank_is_open || try_bind(input.type.shape, shape, bindings))) return;
  Error error(codes::input_shape, "input `{}` has shape {}, but the model takes {}", input.name, shape,
              input.type.shape);
  if (Bindings alone; is_valid && try_bind(input.type.shape, shape, alone)) {
    throw std::move(error)
        .note("the other inputs have set {}", before)
        .help("give the same size wherever the model uses the same name");
  }
  if (const std::string hint = is_valid ? layout_hint(input.type.shape, shape) : ""; !hint.empty())
    throw std::move(error).help("{}", hint);
  if (shape.size() + 1 == input.type.shape.size()) throw std::move(error).help("add the batch axis in front");
  throw std::move(error).help(shape.size() == input.type.shape.size()
                                  ? "give that shape, or export the model with these axes marked as dynamic"
                                  : "give an array with that many axes");
}

void bind_named(const std::vector<TensorInfo>& inputs, const NamedShapes& shapes, Bindings& bindings) {
  size_t likely = 0;
  for (const auto& [name, shape] : shapes) bind_shape(inputs[input_position(inputs, name, likely++)], shape, bindings);
}

// One of a batch; an image of the commonest size; a sequence of a common length. Sound needs the later guesses.
int64_t usual_size(const Type& type, int axis, int guess) {
  constexpr int64_t kSides[kGuesses] = {224, 256, 512};
  constexpr int64_t kLengths[kGuesses] = {128, 512, 16384};
  if (axis == 0) return 1;
  if (type.rank() > 4) return 16 << guess;
  if (type.rank() < 4) return kLengths[guess];
  return axis == 1 && !type.dim(3).is_constant() && !type.dim(2).is_constant() ? 3 : kSides[guess];
}

// The length of the shortest axis that `input` indexes, unchanged, or 0 if it indexes none.
int64_t index_limit(Value input, const Bindings& bindings) {
  int64_t limit = 0;
  std::set<Value> seen;
  for (Values pending{input}; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    for (const Node* reader : value.readers()) {
      const Op& op = reader->op();
      const auto* gather = op.as<Gather>();
      const auto* elements = op.as<GatherElements>();
      if ((gather || elements) && reader->operands()[1] == value) {
        const Size length = reader->operands()[0].dim(gather ? gather->axis : elements->axis).substituted(bindings);
        const int64_t bound = length.is_constant() ? std::max<int64_t>(length.value(), 1) : 1;
        limit = limit == 0 ? bound : std::min(limit, bound);
      } else if (op.role() == Role::view || op.is<Cast>() || op.is<Slice>() || op.is<Broadcast>()) {
        if (seen.insert(reader->result()).second) pending.push_back(reader->result());
      }
    }
  }
  return limit;
}

Tensor whole_numbers(DType dtype, const Ints& shape, uint64_t seed, double low, double end) {
  Graph graph;
  const Value fraction = graph.emit(Random{.type = {DType::f64, to_shape(shape)}, .seed = seed});
  graph.add_output("x", cast(map(Fn::floor, fraction * (end - low) + low), dtype));
  return evaluate(graph, {})[0];
}

}  // namespace

size_t input_position(const std::vector<TensorInfo>& inputs, const std::string& name, size_t likely) {
  if (likely < inputs.size() && inputs[likely].name == name) return likely;
  const auto found = std::ranges::find(inputs, name, &TensorInfo::name);
  if (found != inputs.end()) return found - inputs.begin();
  throw Error(codes::input_name, "the model has no input `{}`", name).help("it takes {}", listed(inputs));
}

Bindings bind_inputs(const std::vector<TensorInfo>& inputs, const Arrays& arrays) {
  if (arrays.size() != inputs.size()) {
    throw Error(codes::input_name, "the model takes {} input{}, but got {}", inputs.size(),
                inputs.size() == 1 ? "" : "s", arrays.size())
        .help("it takes {}", listed(inputs));
  }
  Bindings bindings;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const DType wanted = inputs[i].type.dtype; arrays[i].dtype() != wanted) {
      throw Error(codes::input_type, "input `{}` is {}, but the model takes {}", inputs[i].name,
                  long_name(arrays[i].dtype()), long_name(wanted))
          .help("convert it to {}", long_name(wanted));
    }
    bind_shape(inputs[i], arrays[i].shape(), bindings);
  }
  return bindings;
}

PlannedSizes plan_sizes(const std::vector<TensorInfo>& inputs, const NamedShapes& given, int guess) {
  PlannedSizes sizes;
  bind_named(inputs, given, sizes.bindings);
  Bindings assumed;
  std::vector<std::string> example;
  for (const auto& [name, type, rank_is_open] : inputs) {
    if (rank_is_open) {
      const auto shape = std::ranges::find(given, name, &NamedShapes::value_type::first);
      sizes.shapes.push_back(shape == given.end() ? Ints{1} : shape->second);
      if (shape == given.end()) assumed.set(name + ".shape[0]", 1);
      example.push_back(formatted("{}:{}", name, joined(sizes.shapes.back(), "x")));
      continue;
    }
    for (int axis = 0; axis < type.rank(); ++axis) {
      for (const std::string& symbol : type.dim(axis).symbols()) {
        if (sizes.bindings.find(symbol)) continue;
        sizes.bindings.set(symbol, usual_size(type, axis, guess));
        assumed.set(symbol, usual_size(type, axis, guess));
      }
    }
    sizes.shapes.push_back(to_ints(substituted(type.shape, sizes.bindings)));
    if (!is_static(type.shape)) example.push_back(formatted("{}:{}", name, joined(sizes.shapes.back(), "x")));
  }
  if (assumed.entries().empty()) return sizes;
  sizes.assumption = {.severity = Severity::note,
                      .code = codes::assumed_size,
                      .message = formatted("assuming {}; other sizes run too", assumed),
                      .help = {formatted("give the sizes that matter most, as in --shapes {}", joined(example, ","))}};
  return sizes;
}

std::vector<Bindings> range_ends(const std::vector<TensorInfo>& inputs, const NamedShapes& least,
                                 const NamedShapes& most, const Bindings& usual) {
  Bindings low;
  Bindings high;
  bind_named(inputs, least, low);
  bind_named(inputs, most, high);
  for (const auto& [symbol, value] : low.entries()) {
    if (value <= high.find(symbol).value_or(value)) continue;
    throw Error(codes::usage, "`{}` cannot be at least {} and at most {}", symbol, value, *high.find(symbol))
        .help("swap the smallest and the largest shapes");
  }
  std::vector<Bindings> ends;
  for (const Bindings& given : {high, low}) {
    Bindings end = usual;
    for (const auto& [symbol, value] : given.entries()) end.set(symbol, value);
    if (end != usual) ends.push_back(end);
  }
  return ends;
}

std::vector<Tensor> plausible_inputs(const Graph& graph, const std::vector<Ints>& shapes, uint64_t seed) {
  Bindings bindings;
  for (size_t i = 0; i < shapes.size(); ++i) try_bind(graph.inputs()[i].shape(), shapes[i], bindings);
  std::vector<Tensor> tensors;
  for (const Value input : graph.inputs()) {
    const DType dtype = input.dtype();
    const Ints& shape = shapes[tensors.size()];
    const uint64_t own_seed = seed * 1009 + tensors.size();
    const double most = highest(dtype).real();
    if (const int64_t limit = index_limit(input, bindings); limit > 0) {
      tensors.push_back(whole_numbers(dtype, shape, own_seed, 0, std::min(static_cast<double>(limit), most + 1)));
    } else if (is_float(dtype)) {
      const Random normal{.type = {DType::f32, to_shape(shape)}, .normal = true, .seed = own_seed};
      tensors.push_back(evaluate(normal, {})[0].converted(dtype));
    } else if (is_integer(dtype) && byte_size(dtype) == 1) {  // Pixels, or quantised values.
      tensors.push_back(whole_numbers(dtype, shape, own_seed, lowest(dtype).real(), most + 1));
    } else {
      tensors.push_back(Tensor::filled(dtype, shape, 1));
    }
  }
  return tensors;
}

}  // namespace cutaway
