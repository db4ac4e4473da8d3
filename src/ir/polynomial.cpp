#include "ir/polynomial.h"

#include <algorithm>
#include <iterator>

#include "base/codes.h"

namespace cutaway {
namespace {

bool atom_before(const std::shared_ptr<const Atom>& a, const std::shared_ptr<const Atom>& b) {
  return a->text < b->text;
}

[[noreturn]] void overflow() { throw Error(codes::too_large, "arithmetic on sizes overflows 64 bits"); }

// A few nodes can square a formula, or nest it in itself twice, and a few more do so again.
constexpr size_t kMostTerms = 1024;
constexpr size_t kHighestDegree = 64;
constexpr size_t kLongestText = 1 << 18;
constexpr int kDeepest = 500;

[[noreturn]] void too_intricate() {
  throw Error(codes::too_large, "the formula for a size grows too long")
      .help("give the model's inputs fixed sizes, with `cutaway edit --shapes`");
}

std::string term_text(const Monomial& monomial, int64_t coefficient) {
  if (monomial.empty()) return std::to_string(coefficient);
  std::string text = coefficient == 1 ? "" : coefficient == -1 ? "-" : std::to_string(coefficient) + "*";
  for (const auto& atom : monomial) text += atom->text + "*";
  text.pop_back();
  return text;
}

std::pair<double, double> term_bounds(const Monomial& monomial, int64_t coefficient) {
  std::pair<double, double> bounds{coefficient, coefficient};
  for (const auto& atom : monomial) {
    bounds = std::minmax({bounds.first * atom->lower, bounds.first * atom->upper, bounds.second * atom->lower,
                          bounds.second * atom->upper});
  }
  return bounds;
}

}  // namespace

bool MonomialOrder::operator()(const Monomial& a, const Monomial& b) const {
  if (a.size() != b.size()) return a.size() > b.size();
  return std::ranges::lexicographical_compare(a, b, atom_before);
}

Polynomial::Polynomial(const Size& size) {
  if (size.is_constant()) {
    add({}, size.constant_);
  } else {
    terms = size.terms_->polynomial.terms;
  }
}

Size Polynomial::from_atom(Atom atom) {
  Polynomial result;
  result.add({std::make_shared<const Atom>(std::move(atom))}, 1);
  return result.to_size();
}

const Atom* Polynomial::as_atom(const Size& size) {
  if (size.is_constant() || size.terms_->polynomial.terms.size() != 1) return nullptr;
  const auto& [monomial, coefficient] = *size.terms_->polynomial.terms.begin();
  return coefficient == 1 && monomial.size() == 1 ? monomial[0].get() : nullptr;
}

const std::string& Polynomial::text_of(const Size& size) { return size.terms_->text; }

void Polynomial::add(const Monomial& monomial, int64_t coefficient) {
  int64_t& sum = terms[monomial];
  if (__builtin_add_overflow(sum, coefficient, &sum)) overflow();
  if (sum == 0) terms.erase(monomial);
  if (terms.size() > kMostTerms || monomial.size() > kHighestDegree) too_intricate();
}

void Polynomial::add_product(const Polynomial& factor, const Monomial& monomial, int64_t coefficient) {
  for (const auto& [other, other_coefficient] : factor.terms) {
    Monomial both;
    std::ranges::merge(monomial, other, std::back_inserter(both), atom_before);
    int64_t scaled = 0;
    if (__builtin_mul_overflow(coefficient, other_coefficient, &scaled)) overflow();
    add(both, scaled);
  }
}

std::optional<Size> Polynomial::divided_exactly(const Polynomial& divisor) const {
  const auto& [leading, leading_coefficient] = *divisor.terms.begin();
  Polynomial quotient;
  for (Polynomial rest = *this; !rest.terms.empty();) {
    const auto& [monomial, coefficient] = *rest.terms.begin();
    if (coefficient == INT64_MIN) overflow();
    if (coefficient % leading_coefficient != 0 || !std::ranges::includes(monomial, leading, atom_before)) return {};
    Monomial factor;
    std::ranges::set_difference(monomial, leading, std::back_inserter(factor), atom_before);
    const int64_t times = coefficient / leading_coefficient;
    quotient.add(factor, times);
    rest.add_product(divisor, factor, -times);
  }
  return quotient.to_size();
}

Size Polynomial::to_size() const {
  if (terms.empty()) return 0;
  if (terms.begin()->first.empty()) return terms.begin()->second;
  Size::Terms summary{*this, "", 0, 0};
  for (const auto& [monomial, coefficient] : terms) {
    if (!summary.text.empty() && coefficient > 0) summary.text += '+';
    summary.text += term_text(monomial, coefficient);
    const auto [lower, upper] = term_bounds(monomial, coefficient);
    summary.lower += lower;
    summary.upper += upper;
    for (const auto& atom : monomial) {
      for (const Size& operand : atom->operands) {
        if (!operand.is_constant()) summary.depth = std::max(summary.depth, operand.terms_->depth + 1);
      }
    }
    if (summary.text.size() > kLongestText || summary.depth > kDeepest) too_intricate();
  }
  Size size;
  size.terms_ = std::make_shared<const Size::Terms>(std::move(summary));
  return size;
}

}  // namespace cutaway
