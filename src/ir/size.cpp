#include "ir/size.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/codes.h"
#include "ir/polynomial.h"

namespace cutaway {
namespace {

// No axis is longer. This lets min(n, INT32_MAX), which exporters write for "to the end", become n.
constexpr double kLargestSymbol = 2147483647;

int64_t floor_quotient(int64_t a, int64_t b) {
  if (b == -1) return (-Size(a)).value();
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

std::string bracketed(const Size& size) {
  return size.is_constant() || size.as_symbol() ? to_string(size) : "(" + to_string(size) + ")";
}

// An atom of an operation that ignores order, grouping and repetition.
Size lattice_atom(Atom::Kind kind, std::string_view name, const Size& a, const Size& b, double lower, double upper) {
  std::vector<Size> operands;
  for (const Size& side : {a, b}) {
    const Atom* atom = Polynomial::as_atom(side);
    for (const Size& operand : atom && atom->kind == kind ? atom->operands : std::vector{side}) {
      if (std::ranges::find(operands, operand) == operands.end()) operands.push_back(operand);
    }
  }
  std::ranges::sort(operands, {}, [](const Size& operand) { return to_string(operand); });
  return Polynomial::from_atom({kind, formatted("{}({})", name, joined(operands, ",")), operands, lower, upper});
}

bool has_operand(const Size& size, Atom::Kind kind, const Size& operand) {
  const Atom* atom = Polynomial::as_atom(size);
  return atom && atom->kind == kind && std::ranges::find(atom->operands, operand) != atom->operands.end();
}

// Whether `clipped` is min(size, c) for a c above 1, as in a table of positions cut to a sequence's length.
bool is_clipped_form_of(const Size& clipped, const Size& size) {
  return has_operand(clipped, Atom::Kind::min, size) &&
         std::ranges::all_of(Polynomial::as_atom(clipped)->operands,
                             [&](const Size& limit) { return limit == size || limit.lower_bound() > 1; });
}

Size substituted_atom(const Atom& atom, const Bindings& bindings) {
  Size result = atom.operands[0].substituted(bindings);
  for (size_t i = 1; i < atom.operands.size(); ++i) {
    const Size next = atom.operands[i].substituted(bindings);
    if (atom.kind == Atom::Kind::quotient) result = floor_divide(result, next);
    if (atom.kind == Atom::Kind::min) result = min(result, next);
    if (atom.kind == Atom::Kind::max) result = max(result, next);
    if (atom.kind == Atom::Kind::broadcast) result = broadcast_size(result, next);
  }
  return result;
}

// Exporters name some axes by a formula. Quotes keep such a name apart from the formula's own text.
std::string symbol_text(const std::string& name) {
  const auto is_word = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  const bool plain = !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0;
  return plain && std::ranges::all_of(name, is_word) ? name : "'" + name + "'";
}

std::string symbol_name(const Atom& atom) {
  return atom.text[0] == '\'' ? atom.text.substr(1, atom.text.size() - 2) : atom.text;
}

}  // namespace

Bindings::Bindings(std::initializer_list<std::pair<std::string, int64_t>> entries) {
  for (const auto& [symbol, value] : entries) set(symbol, value);
}

void Bindings::set(const std::string& symbol, int64_t value) {
  const auto place = std::ranges::lower_bound(entries_, symbol, {}, &std::pair<std::string, int64_t>::first);
  if (place != entries_.end() && place->first == symbol) {
    place->second = value;
  } else {
    entries_.emplace(place, symbol, value);
  }
}

std::optional<int64_t> Bindings::find(const std::string& symbol) const {
  const auto place = std::ranges::lower_bound(entries_, symbol, {}, &std::pair<std::string, int64_t>::first);
  if (place == entries_.end() || place->first != symbol) return {};
  return place->second;
}

std::string to_string(const Bindings& bindings) {
  std::vector<std::string> parts;
  for (const auto& [symbol, value] : bindings.entries()) parts.push_back(formatted("{}={}", symbol, value));
  return joined(parts, ", ");
}

Size Size::symbol(const std::string& name) {
  return Polynomial::from_atom({Atom::Kind::symbol, symbol_text(name), {}, 0, kLargestSymbol});
}

int64_t Size::value() const {
  ensure(is_constant(), "the size {} is not known yet", *this);
  return constant_;
}

std::optional<std::string> Size::as_symbol() const {
  const Atom* atom = Polynomial::as_atom(*this);
  if (!atom || atom->kind != Atom::Kind::symbol) return {};
  return symbol_name(*atom);
}

std::vector<std::string> Size::symbols() const {
  std::vector<std::string> names;
  if (is_constant()) return names;
  for (const auto& [monomial, coefficient] : terms_->polynomial.terms) {
    for (const auto& atom : monomial) {
      if (atom->kind == Atom::Kind::symbol) names.push_back(symbol_name(*atom));
      for (const Size& operand : atom->operands) std::ranges::move(operand.symbols(), std::back_inserter(names));
    }
  }
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

Size Size::substituted(const Bindings& bindings) const {
  if (is_constant()) return *this;
  Size sum = 0;
  for (const auto& [monomial, coefficient] : terms_->polynomial.terms) {
    Size term = coefficient;
    for (const auto& atom : monomial) {
      if (atom->kind != Atom::Kind::symbol) {
        term = term * substituted_atom(*atom, bindings);
      } else {
        const std::optional<int64_t> bound = bindings.find(symbol_name(*atom));
        term = term * (bound ? Size(*bound) : Polynomial::from_atom(*atom));
      }
    }
    sum = sum + term;
  }
  return sum;
}

double Size::lower_bound() const { return is_constant() ? static_cast<double>(constant_) : terms_->lower; }
double Size::upper_bound() const { return is_constant() ? static_cast<double>(constant_) : terms_->upper; }

bool operator==(const Size& a, const Size& b) {
  if (a.is_constant() || b.is_constant()) return a.terms_ == b.terms_ && a.constant_ == b.constant_;
  return a.terms_ == b.terms_ || a.terms_->text == b.terms_->text;
}

Size operator+(const Size& a, const Size& b) {
  if (int64_t sum = 0; a.is_constant() && b.is_constant() && !__builtin_add_overflow(a.value(), b.value(), &sum)) {
    return sum;
  }
  Polynomial sum(a);
  sum.add_product(Polynomial(b), {}, 1);
  return sum.to_size();
}

Size operator-(const Size& a) { return a * -1; }
Size operator-(const Size& a, const Size& b) { return a + -b; }

Size operator*(const Size& a, const Size& b) {
  if (int64_t both = 0; a.is_constant() && b.is_constant() && !__builtin_mul_overflow(a.value(), b.value(), &both)) {
    return both;
  }
  const Polynomial left(a);
  const Polynomial right(b);
  Polynomial result;
  for (const auto& [monomial, coefficient] : left.terms) result.add_product(right, monomial, coefficient);
  return result.to_size();
}

Size floor_divide(const Size& a, const Size& b) {
  if (b == 0) throw Error(codes::shape_mismatch, "the size {} is divided by zero", a);
  if (a.is_constant() && b.is_constant()) return floor_quotient(a.value(), b.value());
  const Polynomial dividend(a);
  if (const std::optional<Size> exact = dividend.divided_exactly(Polynomial(b))) return *exact;
  const auto quotient = [&](const Size& top, double lower, double upper) {
    const std::string text = formatted("({}/{})", bracketed(top), bracketed(b));
    return Polynomial::from_atom({Atom::Kind::quotient, text, {top, b}, lower, upper});
  };
  if (!b.is_constant()) {
    const double reach = std::max(-a.lower_bound(), a.upper_bound());
    return quotient(a, a.lower_bound() >= 0 && b.lower_bound() >= 0 ? 0 : -reach, reach);
  }
  const int64_t divisor = b.value();
  if (divisor < 0) return floor_divide(-a, -b);

  // (k*d + r) / d  =  k + r/d
  Polynomial whole;
  for (const auto& [monomial, coefficient] : dividend.terms) {
    if (monomial.empty() || coefficient % divisor == 0) whole.add(monomial, floor_quotient(coefficient, divisor));
  }
  const Size rest = a - whole.to_size() * b;
  if (rest.is_constant()) return whole.to_size();
  // (x/c + r) / d  =  (x + r*c) / (c*d)
  const int64_t offset = Polynomial(rest).terms[{}];
  const Size core = rest - offset;
  if (const Atom* inner = Polynomial::as_atom(core);
      inner && inner->kind == Atom::Kind::quotient && inner->operands[1].is_constant()) {
    return whole.to_size() + floor_divide(inner->operands[0] + offset * inner->operands[1], inner->operands[1] * b);
  }
  const auto real = static_cast<double>(divisor);
  return whole.to_size() + quotient(rest, std::floor(rest.lower_bound() / real), std::floor(rest.upper_bound() / real));
}

Size ceil_divide(const Size& a, const Size& b) { return floor_divide(a + b - 1, b); }
Size floor_modulo(const Size& a, const Size& b) { return a - floor_divide(a, b) * b; }

Size min(const Size& a, const Size& b) {
  if (provably_at_most(a, b)) return a;
  if (provably_at_most(b, a)) return b;
  return lattice_atom(Atom::Kind::min, "min", a, b, std::min(a.lower_bound(), b.lower_bound()),
                      std::min(a.upper_bound(), b.upper_bound()));
}

Size max(const Size& a, const Size& b) {
  if (provably_at_most(a, b)) return b;
  if (provably_at_most(b, a)) return a;
  return lattice_atom(Atom::Kind::max, "max", a, b, std::max(a.lower_bound(), b.lower_bound()),
                      std::max(a.upper_bound(), b.upper_bound()));
}

Size broadcast_size(const Size& a, const Size& b) {
  if (a == b || b == 1 || provably_differ(a, 1) || is_clipped_form_of(b, a)) return a;
  if (a == 1 || provably_differ(b, 1) || is_clipped_form_of(a, b)) return b;
  return lattice_atom(Atom::Kind::broadcast, "broadcast", a, b, 0, std::max(a.upper_bound(), b.upper_bound()));
}

bool provably_at_most(const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) return a.value() <= b.value();
  if (a.upper_bound() <= b.lower_bound()) return true;
  if (a.is_constant() || b.is_constant()) return false;
  return has_operand(a, Atom::Kind::min, b) || has_operand(b, Atom::Kind::max, a) || (b - a).lower_bound() >= 0;
}

bool provably_less(const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) return a.value() < b.value();
  if (a.is_constant() || b.is_constant()) return a.upper_bound() < b.lower_bound();
  return (b - a).lower_bound() > 0;
}

bool provably_differ(const Size& a, const Size& b) { return provably_less(a, b) || provably_less(b, a); }

std::string to_string(const Size& size) {
  return size.is_constant() ? std::to_string(size.value()) : Polynomial::text_of(size);
}

}  // namespace cutaway
