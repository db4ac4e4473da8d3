#include <algorithm>
#include <numeric>

#include "analysis/check.h"
#include "analysis/size_constraints.h"
#include "base/codes.h"

// Finds the sizes at which a dynamic axis works, by trying them on the equations that the import left open.
namespace cutaway {
namespace {

constexpr int64_t kLargestTried = 1280;
constexpr size_t kMostSymbols = 5;  // That constrain each other. Each may be 1 or the size tried, in all combinations.

// Constraints that are linked by their symbols.
struct System {
  std::vector<const SizeConstraint*> constraints;
  std::vector<std::string> symbols;

  const SizeConstraint* first_broken(const Bindings& bindings) const {
    const auto broken =
        std::ranges::find_if(constraints, [&](const SizeConstraint* each) { return !each->holds(bindings); });
    return broken == constraints.end() ? nullptr : *broken;
  }

  // `base`, with `size` for each symbol whose bit is set.
  Bindings with(Bindings base, unsigned chosen, int64_t size) const {
    for (size_t i = 0; i < symbols.size(); ++i) {
      if ((chosen >> i & 1U) != 0) base.set(symbols[i], size);
    }
    return base;
  }
  unsigned everything() const { return (1U << symbols.size()) - 1; }
};

System system_of(const std::string& symbol, const std::vector<SizeConstraint>& all) {
  System system{{}, {symbol}};
  const auto is_known = [&](const std::string& name) { return std::ranges::count(system.symbols, name) > 0; };
  for (size_t before = 0; before != system.symbols.size();) {
    before = system.symbols.size();
    system.constraints.clear();
    for (const SizeConstraint& constraint : all) {
      if (std::ranges::none_of(constraint.symbols, is_known)) continue;
      system.constraints.push_back(&constraint);
      for (const std::string& name : constraint.symbols) {
        if (!is_known(name)) system.symbols.push_back(name);
      }
    }
  }
  return system;
}

// Usual sizes first, since any solution will do; then those that a constraint names, such as 16000 samples of sound.
Ints candidate_sizes(const System& system) {
  Ints sizes{256, 224, 128, 64};
  for (int64_t size = 2; size <= kLargestTried; ++size) sizes.push_back(size);
  for (const SizeConstraint* constraint : system.constraints) {
    for (const Size& side : {constraint->left, constraint->right}) {
      if (side.is_constant() && side.value() > kLargestTried) sizes.push_back(side.value());
    }
  }
  return sizes;
}

std::optional<Bindings> some_solution(const System& system) {
  const Bindings ones = system.with({}, system.everything(), 1);
  for (const int64_t size : candidate_sizes(system)) {
    for (unsigned chosen = system.everything(); chosen > 0; --chosen) {
      if (Bindings tried = system.with(ones, chosen, size); !system.first_broken(tried)) return tried;
    }
  }
  return system.first_broken(ones) ? std::nullopt : std::optional(ones);
}

// The first symbol changes, and any of the others may change with it.
bool works_at(const System& system, const Bindings& solution, int64_t size) {
  for (unsigned chosen = 1; chosen <= system.everything(); chosen += 2) {
    if (!system.first_broken(system.with(solution, chosen, size))) return true;
  }
  return false;
}

struct Rigidity {
  std::string description;
  int64_t failing_size;
};

// An upper limit, as a table of positions sets, is what the author meant. So is a lower one.
std::optional<Rigidity> described(Ints working) {
  if (working.size() > 1 && working[0] == 1 && working[1] != 2) working.erase(working.begin());  // It only broadcasts.
  const int64_t low = working.front();
  const int64_t high = working.back();
  if (low == high) return Rigidity{formatted("works only at {}", low), low + 1};
  if (high - low + 1 == std::ssize(working)) {
    if (high >= kLargestTried || high >= 2 * low) return {};
    return Rigidity{formatted("works only from {} to {}", low, high), high + 1};
  }
  const auto works = [&](int64_t size) { return std::ranges::binary_search(working, size); };
  int64_t gap = std::midpoint(low, high);
  while (gap < high && works(gap)) ++gap;
  if (gap == high) return {};  // Only the smallest sizes are irregular.
  for (int64_t step = 2; step <= high / 2; ++step) {
    const int64_t first = round_up(std::max(low, high / 4), step);
    bool all_work = true;
    for (int64_t size = first; size <= high; size += step) all_work &= works(size);
    if (!all_work) continue;
    const bool only = std::ranges::all_of(working, [&](int64_t size) { return size < first || size % step == 0; });
    return Rigidity{formatted(only ? "works only at multiples of {}"
                                   : "fails at sizes such as {1}, and is safe at multiples of {0}",
                              step, gap),
                    gap};
  }
  return Rigidity{formatted("works only at some sizes, such as {} and {}", low, high), gap};
}

std::optional<Rigidity> rigidity_of(const System& system, const Bindings& solution) {
  const int64_t known = *solution.find(system.symbols.front());
  const auto works = [&](int64_t size) { return works_at(system, solution, size); };
  // Most models are flexible, and a run longer than any stride shows it at once.
  constexpr int64_t kRun = 65;
  int64_t run = 1;
  while (run <= kRun && works(known + run)) ++run;
  if (run > kRun) return {};

  Ints working;
  for (int64_t size = 1; size <= kLargestTried; ++size) {
    if (works(size)) working.push_back(size);
  }
  if (known > kLargestTried) working.push_back(known);
  return described(std::move(working));
}

// The error that the model gives at a size that fails, with the upstream nodes that explain it.
std::optional<Diagnostic> error_at(const Model& model, const Graph& graph, const Bindings& bindings) {
  ImportOptions options{.purpose = Purpose::check};
  for (const Value input : graph.inputs()) {
    Bindings all = bindings;
    for (const Size& size : input.shape()) {
      if (const auto symbol = size.as_symbol(); symbol && !all.find(*symbol)) all.set(*symbol, 1);
    }
    if (substituted(input.shape(), bindings) == input.shape()) continue;
    options.shapes.emplace_back(input.as<Input>()->tensor, to_ints(substituted(input.shape(), all)));
  }
  const Diagnostics found = import_model(model, options).diagnostics;
  const auto error = std::ranges::find(found, Severity::error, &Diagnostic::severity);
  return error == found.end() ? std::nullopt : std::optional(*error);
}

// `solutions` gives each constrained symbol a size that works.
std::optional<Diagnostic> warning_for(const Model& model, const Graph& graph, Value input, int axis,
                                      const System& system, const Bindings& solutions) {
  const std::string& symbol = system.symbols.front();
  const std::optional<Rigidity> rigidity = rigidity_of(system, solutions);
  if (!rigidity) return {};
  std::optional<Diagnostic> warning = error_at(model, graph, system.with(solutions, 1, rigidity->failing_size));
  if (!warning) return {};
  const std::string& name = input.as<Input>()->tensor;
  warning->notes.insert(warning->notes.begin(),
                        formatted("with {} = {}: {}", symbol, rigidity->failing_size, warning->message));
  warning->severity = Severity::warning;
  warning->code = codes::rigid_axis;
  warning->message =
      formatted("axis {} of the input `{}` is declared dynamic, but {}", axis, name, rigidity->description);
  warning->help.emplace_back("or keep to the sizes that work, and declare the axis as fixed if there is only one");
  if (std::ranges::count(warning->origins, name) == 0) warning->origins.push_back(name);
  return warning;
}

}  // namespace

Diagnostics rigid_axes(const Model& model, const Graph& graph) {
  struct Axis {
    Value input;
    int position;
    System system;
  };
  const std::vector<SizeConstraint> constraints = size_constraints(graph);
  std::vector<Axis> axes;
  Bindings solutions;
  for (const Value input : graph.inputs()) {
    for (int position = 0; position < input.rank(); ++position) {
      const std::optional<std::string> symbol = input.dim(position).as_symbol();
      if (!symbol ||
          std::ranges::any_of(axes, [&](const Axis& each) { return each.system.symbols.front() == *symbol; }))
        continue;
      const System system = system_of(*symbol, constraints);
      if (system.constraints.empty() || system.symbols.size() > kMostSymbols) continue;
      if (!solutions.find(*symbol)) {
        const Bindings solution = some_solution(system).value_or(Bindings());
        for (const auto& [name, size] : solution.entries()) solutions.set(name, size);
      }
      if (solutions.find(*symbol)) axes.push_back({input, position, system});
    }
  }
  Diagnostics warnings;
  for (const auto& [input, position, system] : axes) {
    if (auto warning = warning_for(model, graph, input, position, system, solutions))
      warnings.push_back(*std::move(warning));
  }
  return warnings;
}

}  // namespace cutaway
