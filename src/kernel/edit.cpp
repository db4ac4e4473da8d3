#include "kernel/edit.h"

#include <algorithm>
#include <utility>

namespace cutaway {
namespace {

using Atom = Index::Atom;

std::vector<const Index*> indices_of(const Kernel& kernel) {
  std::vector<const Index*> indices;
  for (const Instruction& instruction : kernel.body) {
    if (!instruction.index.terms().empty()) indices.push_back(&instruction.index);
    for (const Guard& guard : instruction.guards) indices.push_back(&guard.index);
  }
  return indices;
}

// Puts axes of the given extents in the place of `count` axes from `first` on. The last of the old ones takes the
// whole position within the new ones, and the others become 0.
void replace_axes(Kernel& kernel, int first, int count, const Ints& extents) {
  const int added = static_cast<int>(extents.size()) - count;
  Index position;
  for (int part = 0; part < std::ssize(extents); ++part) {
    position = position * extents[part] + Index::axis(first + part, extents[part]);
  }
  const auto leaf = [&](const Atom& atom) {
    if (atom.kind != Atom::Kind::axis || atom.id < first) return Index(atom);
    if (atom.id >= first + count) return Index::axis(atom.id + added, atom.highest + 1);
    return atom.id == first + count - 1 ? position : Index();
  };
  for (Instruction& instruction : kernel.body) rewrite_indices(instruction, leaf);
  const auto place = kernel.extents.erase(kernel.extents.begin() + first, kernel.extents.begin() + first + count);
  kernel.extents.insert(place, extents.begin(), extents.end());
  if (first < kernel.parallel_axes) kernel.parallel_axes += added;
}

bool split_one_axis(Kernel& kernel) {
  int axis = -1;
  int64_t inner = 0;
  const auto look = [&](const Index::Term& division) {
    if (!division.atom.divides()) return;
    for (const auto& [coefficient, atom] : division.atom.of->terms()) {
      if (atom.kind != Atom::Kind::axis || coefficient < 0 || division.atom.divisor % coefficient != 0) continue;
      const int64_t period = division.atom.divisor / coefficient;
      if (period == 1 || period >= kernel.extents[atom.id] || kernel.extents[atom.id] % period != 0) continue;
      axis = atom.id;
      inner = period;
    }
  };
  for (const Index* index : indices_of(kernel)) index->visit(look);
  if (axis >= 0) replace_axes(kernel, axis, 1, {kernel.extents[axis] / inner, inner});
  return axis >= 0;
}

bool walks_as_one(const Index& index, int outer, int64_t inner_extent) {
  return index.coefficient_of(outer) == index.coefficient_of(outer + 1) * inner_extent &&
         std::ranges::all_of(index.terms(), [&](const Index::Term& term) {
           return !term.atom.divides() || walks_as_one(*term.atom.of, outer, inner_extent);
         });
}

}  // namespace

int append(Kernel& kernel, Instruction instruction) {
  kernel.body.push_back(std::move(instruction));
  return static_cast<int>(kernel.body.size()) - 1;
}

void rewrite_indices(Instruction& instruction, const std::function<Index(const Atom&)>& leaf) {
  instruction.index = instruction.index.replaced(leaf);
  for (Guard& guard : instruction.guards) guard.index = guard.index.replaced(leaf);
}

void renumber(Instruction& instruction, const std::vector<int>& numbers) {
  if (dependencies(instruction).size() > instruction.arguments.size()) {
    rewrite_indices(instruction, [&](Atom atom) {
      if (atom.kind == Atom::Kind::position) atom.id = numbers[atom.id];
      return Index(std::move(atom));
    });
  }
  for (int& argument : instruction.arguments) argument = numbers[argument];
}

void remove_dead_code(Kernel& kernel) {
  std::vector<Instruction> body = std::exchange(kernel.body, {});
  std::vector<bool> live(body.size());
  for (size_t id = body.size(); id-- > 0;) {
    if (body[id].kind == Instruction::Kind::store || body[id].kind == Instruction::Kind::position) live[id] = true;
    if (!live[id]) continue;
    for (const int needed : dependencies(body[id])) live[needed] = true;
  }
  std::vector<int> numbers(body.size());
  for (size_t id = 0; id < body.size(); ++id) {
    if (!live[id]) continue;
    renumber(body[id], numbers);
    numbers[id] = append(kernel, std::move(body[id]));
  }
}

void simplify_axes(Kernel& kernel) {
  while (split_one_axis(kernel)) {
  }
  for (int axis = static_cast<int>(kernel.extents.size()); axis-- > 0;) {
    if (kernel.extents[axis] == 1) replace_axes(kernel, axis, 1, {});
  }
  for (int outer = static_cast<int>(kernel.extents.size()) - 1; outer-- > 0;) {
    const int64_t inner_extent = kernel.extents[outer + 1];
    const auto agrees = [&](const Index* index) { return walks_as_one(*index, outer, inner_extent); };
    if (outer + 1 != kernel.parallel_axes && std::ranges::all_of(indices_of(kernel), agrees)) {
      replace_axes(kernel, outer, 2, {kernel.extents[outer] * inner_extent});
    }
  }
  if (kernel.parallel_axes == 0) {
    replace_axes(kernel, 0, 0, {1});
    kernel.parallel_axes = 1;
  }
}

}  // namespace cutaway
