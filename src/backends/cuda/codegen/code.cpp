#include "backends/cuda/codegen/code.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <utility>

#include "backends/cuda/codegen/scalars.h"
#include "backends/cuda/size_arguments.h"
#include "base/tensor.h"
#include "kernel/coordinates.h"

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

std::pair<std::vector<Index>, Guard> Code::locate(const Index& slot, const Ints& sizes) {
  const int64_t count = product(sizes);
  if (!sizes_vary_) return {unflattened(slot, sizes), {slot, count}};

  // Each result is a new variable. Index would simplify by the sizes' factors, and so vary the text with them.
  const int64_t range = std::max(slot.highest(), count) + 1;
  const std::string_view type = fits_int(range) ? "int" : "long long";
  const std::string whole = name(type, text_of(slot), 'i');
  std::vector<Index> at(sizes.size());
  std::string rest = whole;
  int64_t left = count;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    if (sizes[axis] == 1) continue;
    std::string coordinate = rest;
    if ((left /= sizes[axis]) > 1) {
      const std::string size = number(sizes[axis]);
      const std::string quotient = name(type, formatted("(unsigned {}){} / {}", type, rest, size), 'i');
      coordinate = name(type, formatted("{} - {} * {}", rest, quotient, size), 'i');
      rest = quotient;
    }
    at[axis] = variable(coordinate, sizes[axis]);
  }
  return {at, {variable(whole, range), count}};
}

std::string Code::number(int64_t value, bool is_wide) const {
  if (!sizes_vary_) return formatted("{}{}", value, is_wide ? "ll" : "");
  return size_argument(is_wide || !fits_int(std::abs(value)) ? "long long" : "int", value);
}

// A size can become a literal too, as the position of the newest token does.
std::string Code::literal(DType dtype, Scalar value) {
  if (!sizes_vary_) return literal_text(dtype, value);
  if (!is_float(dtype)) return name(held_type(dtype), size_argument(held_type(dtype), value.integer()));
  if (dtype == DType::f64) {
    const std::string bits = size_argument("long long", std::bit_cast<int64_t>(value.real()));
    return name("double", formatted("__longlong_as_double{}", bits));
  }
  const std::string bits = size_argument("unsigned", std::bit_cast<uint32_t>(static_cast<float>(value.real())));
  return name("float", formatted("__uint_as_float{}", bits));
}

std::string Code::text_of(const Index::Atom& atom) {
  if (!atom.divides()) return variables_[atom.id];
  const char symbol = atom.kind == Index::Atom::Kind::quotient ? '/' : '%';
  const std::string_view type = fits_int(*atom.of) ? "unsigned" : "unsigned long long";
  // A power of two is mostly a block's own shape, and costs only a shift if the compiler knows it.
  const std::string divisor =
      std::has_single_bit(static_cast<uint64_t>(atom.divisor)) ? std::to_string(atom.divisor) : number(atom.divisor);
  return name(fits_int(atom.highest) ? "int" : "long long",
              formatted("({})({}) {} {}", type, text_of(*atom.of), symbol, divisor), 'i');
}

std::string Code::text_of(const Index& index) {
  if (index.terms().empty()) return number(index.constant());
  const bool is_narrow = fits_int(index);
  std::vector<std::string> terms;
  for (const auto& [coefficient, atom] : index.terms()) {
    const bool is_bare = coefficient == 1 && is_narrow;
    terms.push_back(is_bare ? text_of(atom) : formatted("{} * {}", text_of(atom), number(coefficient, !is_narrow)));
  }
  std::string text = joined(terms, " + ");
  if (text.find(' ') != std::string::npos) text = name(is_narrow ? "int" : "long long", text, 'i');
  if (index.constant() == 0) return text;
  return formatted("{} {} {}", text, index.constant() < 0 ? '-' : '+', number(std::abs(index.constant())));
}

std::string Code::condition(const std::vector<Guard>& guards) {
  std::vector<std::string> tests;
  for (const Guard& given : guards) {
    if (given.always_holds()) continue;
    if (given.never_holds()) return "false";
    const Guard guard = in_lowest_terms(given);
    const std::string_view type = fits_int(guard.index) && fits_int(guard.extent) ? "unsigned" : "unsigned long long";
    tests.push_back(formatted("({})({}) < {}", type, text_of(guard.index), number(guard.extent)));
  }
  return tests.empty() ? "" : name("bool", joined(tests, " && "), 'g');
}

}  // namespace cutaway::cuda
