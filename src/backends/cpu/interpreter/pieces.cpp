#include "backends/cpu/interpreter/pieces.h"

#include <algorithm>
#include <set>

#include "base/tensor.h"
#include "kernel/edit.h"

namespace cutaway::cpu {
namespace {

using Kind = Instruction::Kind;

constexpr size_t kMostPieces = 128;
constexpr int64_t kFewestPoints = 2048;  // Smaller kernels are done before cutting them would pay.

// The positions along `axis` at which a guard begins or ceases to hold whatever the other axes are, or to fail so, and
// both ends.
std::set<int64_t> edges_along(const Kernel& kernel, int axis) {
  const int64_t extent = kernel.extents[axis];
  std::set<int64_t> edges{0, extent};
  for (const Instruction& instruction : kernel.body) {
    for (const Guard& guard : instruction.guards) {
      const int64_t step = guard.index.coefficient_of(axis);
      if (step <= 0) continue;
      const Index rest = guard.index - Index::axis(axis, extent) * step;
      if (rest.depends_on(axis)) continue;
      const auto first_at = [&](int64_t distance) {
        return std::min(divide_up(std::max<int64_t>(distance, 0), step), extent);
      };
      const int64_t begin = first_at(-rest.lowest());
      const int64_t end = first_at(guard.extent - rest.highest());
      if (begin < end) edges.insert({first_at(-rest.highest()), begin, end, first_at(guard.extent - rest.lowest())});
    }
  }
  return edges;
}

// The instruction without the guards that always hold, or the literal that it then is.
Instruction settled(Instruction instruction) {
  std::erase_if(instruction.guards,
                [](const Guard& guard) { return guard.index.lowest() >= 0 && guard.index.highest() < guard.extent; });
  const bool is_closed = std::ranges::any_of(instruction.guards, [](const Guard& guard) {
    return guard.index.highest() < 0 || guard.index.lowest() >= guard.extent;
  });
  if (instruction.kind == Kind::load && is_closed) return {.dtype = instruction.dtype, .value = instruction.value};
  if (instruction.kind == Kind::inside && (is_closed || instruction.guards.empty())) {
    return {.dtype = DType::boolean, .value = is_closed ? 0 : 1};
  }
  return instruction;
}

Kernel piece_of(const Kernel& kernel, int axis, int64_t begin, int64_t end) {
  Kernel piece{kernel.extents, kernel.parallel_axes};
  piece.extents[axis] = end - begin;
  std::vector<int> numbers;
  for (Instruction instruction : kernel.body) {
    renumber(instruction, numbers);
    rewrite_indices(instruction, [&](const Index::Atom& atom) {
      return atom.kind == Index::Atom::Kind::axis && atom.id == axis ? Index::axis(axis, end - begin) + begin
                                                                     : Index(atom);
    });
    const bool selects = instruction.kind == Kind::map && instruction.fn == Fn::select;
    if (selects && piece.body[instruction.arguments[0]].kind == Kind::literal) {
      numbers.push_back(instruction.arguments[piece.body[instruction.arguments[0]].value.integer() != 0 ? 1 : 2]);
    } else {
      numbers.push_back(append(piece, settled(std::move(instruction))));
    }
  }
  remove_dead_code(piece);
  return piece;
}

}  // namespace

std::vector<Kernel> cut_at_guards(const Kernel& kernel) {
  std::vector<Kernel> pieces{kernel};
  for (int axis = 0; axis < kernel.parallel_axes && product(kernel.extents) >= kFewestPoints; ++axis) {
    const std::set<int64_t> edges = edges_along(kernel, axis);
    if (edges.size() <= 2 || pieces.size() * (edges.size() - 1) > kMostPieces) continue;
    std::vector<Kernel> smaller;
    for (const Kernel& piece : pieces) {
      for (auto edge = edges.begin(); std::next(edge) != edges.end(); ++edge) {
        smaller.push_back(piece_of(piece, axis, *edge, *std::next(edge)));
      }
    }
    pieces = std::move(smaller);
  }
  return pieces;
}

}  // namespace cutaway::cpu
