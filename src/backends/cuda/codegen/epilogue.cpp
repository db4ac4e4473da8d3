#include <algorithm>

#include "backends/cuda/codegen/body.h"
#include "backends/cuda/codegen/scalars.h"

namespace cutaway::cuda {
namespace {

using Kind = Instruction::Kind;

std::vector<int> instructions_of_kind(const Kernel& kernel, Kind kind) {
  std::vector<int> found;
  for (int id = 0; id < std::ssize(kernel.body); ++id) {
    if (kernel.body[id].kind == kind) found.push_back(id);
  }
  return found;
}

}  // namespace

bool can_return(const Group& group) {
  if (!group.anchor || group.kernel.body.empty() || group.outputs.size() != 1) return false;
  const Ints& extents = group.kernel.extents;
  const Instruction& store = group.kernel.body.back();
  return held_type(store.dtype) == "float" &&
         store.index == Index::axis(0, extents[0]) * extents[1] + Index::axis(1, extents[1]);
}

std::string print_epilogue(const Group& group, int lanes, const EpilogueOptions& options) {
  const Kernel& kernel = group.kernel;
  ensure(kernel.extents.at(1) % lanes == 0 && (!options.returns || can_return(group)), "cannot print this epilogue");
  const BufferCounts buffers = buffer_counts(group);
  Code code(2);
  const Index row = code.variable("row", kernel.extents[0]);
  const auto declare_run = [&] {
    return code.declare("run", formatted("(unsigned)column / {}", lanes), kernel.extents[1] / lanes);
  };
  const Index run = declare_run();
  std::vector<Point> points;
  Texts anchor;
  for (int lane = 0; lane < lanes; ++lane) {
    points.push_back({{row, run * lanes + lane}, lane});
    anchor.push_back(formatted("({})anchor[{}]", held_type(group.anchor_type.dtype), lane));
  }
  BodyPrinter body(kernel, buffers, code);
  body.begin(std::move(points));
  for (const int id : instructions_of_kind(kernel, Kind::anchor)) body.provide(id, anchor);
  const std::vector<int> stores = instructions_of_kind(kernel, Kind::store);

  declare_pointers(kernel, buffers, Kind::load, code);
  body.load_for(stores);
  for (const int id : instructions_of_kind(kernel, Kind::position)) body.values(id);
  std::string members;
  Texts names;
  for (const auto& [name, bytes] : body.keep_only_loads("loaded")) {
    members += formatted("    fused::Words<{}> {};\n", bytes, name);
    names.push_back(name);
  }
  code.line(formatted("return {{{}}};", joined(names, ", ")));
  const std::string load = code.take_text();

  declare_run();
  if (options.returns) {
    const Texts& results = body.values(kernel.body[stores[0]].arguments[0]);
    for (int lane = 0; lane < lanes; ++lane) code.line(formatted("result[{}] = {};", lane, results[lane]));
  } else {
    declare_pointers(kernel, buffers, Kind::store, code);
    for (const int id : stores) body.store(id);
  }
  return formatted(
      "{0}struct {1} {{\n"
      "  struct Loaded {{\n{2}  }};\n\n"
      "  static __device__ __forceinline__ Loaded load(const Buffers& buffers, int row, int column) {{\n{3}  }}\n\n"
      "  static __device__ __forceinline__ void finish(const Buffers& buffers, int row, int column,\n"
      "      const float (&anchor)[{4}], const Loaded& loaded{5}) {{\n{6}  }}\n"
      "}};\n",
      support_for(kernel), options.name, members, load, lanes,
      options.returns ? formatted(", float (&result)[{}]", lanes) : "", code.take_text());
}

}  // namespace cutaway::cuda
