#include "backends/cuda/codegen/code.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "base/tensor.h"

namespace cutaway::cuda {
namespace {

bool fits_int(int64_t magnitude) { return magnitude <= std::numeric_limits<int32_t>::max(); }

// Whether every partial sum does.
bool fits_int(const Index& index) {
  int64_t bound = std::abs(index.constant());
  for (const auto& [coefficient, atom] : index.terms()) bound += std::abs(coefficient) * atom.highest;
  return fits_int(bound);
}

// Divides out the coefficients' common factor, so that the lanes of an aligned vector get one and the same guard.
Guard in_lowest_terms(const Guard& guard) {
  int64_t factor = 0;
  for (const Index::Term& term : guard.index.terms()) factor = std::gcd(factor, term.coefficient);
  const Index index = guard.index / factor;
  return {index, divide_up(guard.extent - (guard.index.constant() - index.constant() * factor), factor)};
}

}  // namespace

void Code::line(std::string_view text) { ((text_.append(2 * static_cast<size_t>(depth_), ' ')) += text) += '\n'; }

void Code::open(std::string_view head) {
  line(formatted("{} {{", head));
  ++depth_;
  scopes_.emplace_back();
}

void Code::close() {
  scopes_.pop_back();
  --depth_;
  line("}");
}

std::string Code::take_text() {
  scopes_.assign(1, {});
  return std::exchange(text_, {});
}

std::string Code::name(std::string_view type, const std::string& expression, char prefix) {
  const std::string key = formatted("{} {}", type, expression);
  for (const auto& scope : scopes_) {
    if (const auto found = scope.find(key); found != scope.end()) return found->second;
  }
  const std::string fresh = formatted("{}{}", prefix, names_++);
  line(formatted("const {} {} = {};", type, fresh, expression));
  return scopes_.back()[key] = fresh;
}

Index Code::variable(const std::string& name, int64_t extent) {
  const auto id = std::ranges::find(variables_, name) - variables_.begin();
  if (id == std::ssize(variables_)) variables_.push_back(name);
  return Index::axis(static_cast<int>(id), extent);
}

Index Code::declare(const std::string& name, const std::string& expression, int64_t extent) {
  if (extent > 1) line(formatted("const {} {} = {};", fits_int(extent) ? "int" : "long long", name, expression));
  return variable(name, extent);
}

std::string Code::text_of(const Index::Atom& atom) {
  if (!atom.divides()) return variables_[atom.id];
  const char symbol = atom.kind == Index::Atom::Kind::quotient ? '/' : '%';
  const std::string_view type = fits_int(*atom.of) ? "unsigned" : "unsigned long long";
  return name(fits_int(atom.highest) ? "int" : "long long",
              formatted("({})({}) {} {}", type, text_of(*atom.of), symbol, atom.divisor), 'i');
}

std::string Code::text_of(const Index& index) {
  if (index.terms().empty()) return std::to_string(index.constant());
  const bool is_narrow = fits_int(index);
  std::vector<std::string> terms;
  for (const auto& [coefficient, atom] : index.terms()) {
    const bool is_bare = coefficient == 1 && is_narrow;
    terms.push_back(is_bare ? text_of(atom)
                            : formatted("{} * {}{}", text_of(atom), coefficient, is_narrow ? "" : "ll"));
  }
  std::string text = joined(terms, " + ");
  if (text.find(' ') != std::string::npos) text = name(is_narrow ? "int" : "long long", text, 'i');
  if (index.constant() == 0) return text;
  return formatted("{} {} {}", text, index.constant() < 0 ? '-' : '+', std::abs(index.constant()));
}

std::string Code::condition(const std::vector<Guard>& guards) {
  std::vector<std::string> tests;
  for (const Guard& given : guards) {
    if (given.always_holds()) continue;
    if (given.never_holds()) return "false";
    const Guard guard = in_lowest_terms(given);
    const std::string_view type = fits_int(guard.index) && fits_int(guard.extent) ? "unsigned" : "unsigned long long";
    tests.push_back(formatted("({})({}) < {}", type, text_of(guard.index), guard.extent));
  }
  return tests.empty() ? "" : name("bool", joined(tests, " && "), 'g');
}

}  // namespace cutaway::cuda
