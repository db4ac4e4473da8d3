#include "backends/cuda/codegen/choices.h"

#include <algorithm>

namespace cutaway::cuda {
namespace {

using Kind = Instruction::Kind;
using Loads = std::vector<const Instruction*>;

constexpr int kShortestRun = 3;  // Fewer are told apart as quickly by tests.

Loads chain_of(const Kernel& kernel, const Instruction* link) {
  Loads loads;
  for (; link->kind != Kind::load; link = &kernel.body[link->arguments[2]]) {
    if (link->kind != Kind::map || link->fn != Fn::select) return {};
    const Instruction& test = kernel.body[link->arguments[0]];
    const Instruction& chosen = kernel.body[link->arguments[1]];
    if (test.kind != Kind::inside || chosen.kind != Kind::load || chosen.guards != test.guards) return {};
    loads.push_back(&chosen);
  }
  loads.push_back(link);
  std::ranges::reverse(loads);
  return loads;
}

// How many loads from the start are the same but for steady steps in their buffer, their guard and their index.
int run_length(std::span<const Instruction* const> loads) {
  const Instruction& first = *loads[0];
  if (loads.size() == 1 || first.guards.size() != 1) return 1;
  const int64_t step = loads[1]->index.constant() - first.index.constant();
  const auto& [position, width] = first.guards[0];
  int count = 1;
  while (count < std::ssize(loads) && loads[count]->buffer == first.buffer + count &&
         loads[count]->index == first.index + step * count && loads[count]->guards.size() == 1 &&
         loads[count]->guards[0] == Guard{position - width * count, width}) {
    ++count;
  }
  return count < kShortestRun ? 1 : count;
}

}  // namespace

std::vector<Choice> choices_of(const Kernel& kernel, int instruction) {
  const Loads loads = chain_of(kernel, &kernel.body[instruction]);
  std::vector<Choice> choices;
  for (size_t first = 0; first < loads.size();) {
    Choice& choice = choices.emplace_back(*loads[first]);
    const int count = run_length(std::span(loads).subspan(first));
    if (count > 1) {
      Guard& guard = choice.load.guards[0];
      choice.further = guard.index / guard.extent;
      choice.load.index = choice.load.index + choice.further * (loads[first + 1]->index - choice.load.index).constant();
      guard.extent *= count;
    }
    first += count;
  }
  return choices;
}

}  // namespace cutaway::cuda
