#include "kernel/kernel.h"

#include <algorithm>

namespace cutaway {
namespace {

using Kind = Instruction::Kind;

std::string describe(Scalar value, DType dtype) {
  return is_float(dtype) ? formatted("{}", value.real()) : std::to_string(value.integer());
}

std::string describe(const std::vector<Guard>& guards) {
  std::vector<std::string> parts;
  for (const Guard& guard : guards) parts.push_back(formatted("0 <= {} < {}", guard.index, guard.extent));
  return joined(parts, " and ");
}

std::string describe(const Instruction& in) {
  const std::string arguments = "v" + joined(in.arguments, ", v");
  const std::string condition = in.guards.empty() ? "" : " if " + describe(in.guards);
  switch (in.kind) {
    case Kind::literal:
      return describe(in.value, in.dtype);
    case Kind::index:
      return to_string(in.index);
    case Kind::inside:
      return describe(in.guards);
    case Kind::load:
      return formatted("in{}[{}]{}", in.buffer, in.index,
                       in.guards.empty() ? "" : condition + " else " + describe(in.value, in.dtype));
    case Kind::anchor:
      return "anchor";
    case Kind::map:
      return formatted("{}({})", in.fn, arguments);
    case Kind::cast:
      return formatted("{}cast{}({})", in.cast.soft ? "soft_" : "", in.cast.saturate ? "" : "_overflowing", arguments);
    case Kind::position:
      return formatted("position({}, {}){}", arguments, in.extent, condition);
    case Kind::reduce:
      return formatted("reduce_{}({})", in.reduction, arguments);
    case Kind::store:
      return formatted("out{}[{}] <- {}", in.buffer, in.index, arguments);
  }
  return {};
}

}  // namespace

std::vector<int> dependencies(const Instruction& instruction) {
  std::vector<int> result = instruction.arguments;
  const auto note_position = [&](const Index::Term& term) {
    if (term.atom.kind == Index::Atom::Kind::position) result.push_back(term.atom.id);
  };
  instruction.index.visit(note_position);
  for (const Guard& guard : instruction.guards) guard.index.visit(note_position);
  return result;
}

std::vector<bool> varies_along(const Kernel& kernel, int axis) {
  std::vector<bool> varies;
  for (const Instruction& in : kernel.body) {
    const bool directly =
        in.kind == Kind::anchor || in.index.depends_on(axis) ||
        std::ranges::any_of(in.guards, [&](const Guard& guard) { return guard.index.depends_on(axis); });
    const bool ends = in.kind == Kind::reduce && axis >= kernel.parallel_axes;
    varies.push_back(!ends && (directly || std::ranges::any_of(dependencies(in), [&](int id) { return varies[id]; })));
  }
  return varies;
}

std::vector<bool> varies_over_domain(const Kernel& kernel) {
  std::vector<bool> varies(kernel.body.size());
  for (int axis = kernel.parallel_axes; axis < std::ssize(kernel.extents); ++axis) {
    const std::vector<bool> along = varies_along(kernel, axis);
    for (size_t id = 0; id < varies.size(); ++id) varies[id] = varies[id] || along[id];
  }
  return varies;
}

std::string to_string(const Kernel& kernel) {
  const auto domain = kernel.extents.begin() + kernel.parallel_axes;
  std::string text = formatted("for {}", Ints(kernel.extents.begin(), domain));
  if (domain != kernel.extents.end()) text += formatted(" over {}", Ints(domain, kernel.extents.end()));
  for (size_t id = 0; id < kernel.body.size(); ++id) {
    text += formatted("\n  v{}: {} = {}", id, kernel.body[id].dtype, describe(kernel.body[id]));
  }
  return text + "\n";
}

}  // namespace cutaway
