#include "kernel/index.h"

#include <algorithm>
#include <compare>
#include <numeric>
#include <tuple>

#include "base/tensor.h"

namespace cutaway {
namespace {

using Atom = Index::Atom;
using Kind = Atom::Kind;

int64_t floor_quotient(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0 ? 1 : 0); }

std::strong_ordering compare(const Index& a, const Index& b);

std::strong_ordering compare(const Atom& a, const Atom& b) {
  const auto order = std::tie(a.kind, a.id, a.divisor) <=> std::tie(b.kind, b.id, b.divisor);
  return order != 0 || a.of == b.of ? order : compare(*a.of, *b.of);
}

std::strong_ordering compare(const Index& a, const Index& b) {
  auto order = std::pair(a.terms().size(), a.constant()) <=> std::pair(b.terms().size(), b.constant());
  for (size_t i = 0; order == 0 && i < a.terms().size(); ++i) {
    order = a.terms()[i].coefficient <=> b.terms()[i].coefficient;
    if (order == 0) order = compare(a.terms()[i].atom, b.terms()[i].atom);
  }
  return order;
}

int64_t coefficient_in(const Index& index, const Atom& atom) {
  for (const Index::Term& term : index.terms()) {
    if (compare(term.atom, atom) == 0) return term.coefficient;
  }
  return 0;
}

// The atom of an index that is one atom plus a constant.
const Atom* lone_atom(const Index& index) {
  return index.terms().size() == 1 && index.terms()[0].coefficient == 1 ? &index.terms()[0].atom : nullptr;
}

}  // namespace

// The rules that keep an index in its simplest form. Its terms are sorted by atom, and no coefficient is zero.
struct IndexAlgebra {
  // An index as `high * radix + low`, where `low` starts between 0 and the radix.
  struct Digits {
    Index high;
    Index low;
    int64_t radix;

    bool low_fits() const { return low.highest() < radix; }
  };

  static Digits split(const Index& index, int64_t radix) {
    Digits digits{0, index.constant_, radix};
    for (const auto& [coefficient, atom] : index.terms_) {
      if (coefficient % radix == 0) {
        digits.high.terms_.push_back({coefficient / radix, atom});
      } else {
        digits.low.terms_.push_back({coefficient, atom});
      }
    }
    digits.high.constant_ = floor_quotient(digits.low.lowest(), radix);
    digits.low.constant_ -= digits.high.constant_ * radix;
    return digits;
  }

  // A split at a factor of `divisor`, whose low digit cannot carry.
  static std::optional<Digits> split_at_factor(const Index& index, int64_t divisor) {
    for (const Index::Term& term : index.terms_) {
      const int64_t factor = std::gcd(term.coefficient, divisor);
      if (factor == 1) continue;
      if (Digits digits = split(index, factor); digits.low_fits()) return digits;
    }
    return {};
  }

  static Index sum(const Index& a, const Index& b) {
    Index result = a;
    result.constant_ += b.constant_;
    for (const Index::Term& term : b.terms_) {
      const auto place = std::ranges::find_if(
          result.terms_, [&](const Index::Term& other) { return compare(other.atom, term.atom) >= 0; });
      if (place == result.terms_.end() || compare(place->atom, term.atom) != 0) {
        result.terms_.insert(place, term);
      } else if ((place->coefficient += term.coefficient) == 0) {
        result.terms_.erase(place);
      }
    }
    return result;
  }

  // x % d + x / d * d => x,  and  x % d + x / d % e * d => x % (d * e)
  static std::optional<Index> joined_digits(const Atom& low, const Atom& high) {
    const Index carry = *low.of / low.divisor;
    const Atom* carried = lone_atom(carry);
    if (!carried) return {};
    if (compare(*carried, high) == 0) return *low.of - carry.constant_ * low.divisor;
    if (high.kind != Kind::remainder || coefficient_in(*high.of, *carried) != 1) return {};
    return (*low.of + (*high.of - carry) * low.divisor) % (low.divisor * high.divisor);
  }

  static Index recombined(Index index) {
    for (const auto& [low_weight, low] : index.terms_) {
      if (low.kind != Kind::remainder) continue;
      for (const auto& [high_weight, high] : index.terms_) {
        if (high_weight != low_weight * low.divisor || !high.divides()) continue;
        const std::optional<Index> whole = joined_digits(low, high);
        if (!whole) continue;
        return sum(sum(index, Index(low) * -low_weight), Index(high) * -high_weight) + *whole * low_weight;
      }
    }
    return index;
  }

  static Index quotient(const Index& index, int64_t divisor) {
    const Digits digits = split(index, divisor);
    if (digits.low_fits()) return recombined(digits.high);
    const Index& low = digits.low;
    if (const auto inner = split_at_factor(low, divisor)) return digits.high + inner->high / (divisor / inner->radix);
    if (const Atom* atom = lone_atom(low)) {
      if (atom->kind == Kind::quotient) {
        return digits.high + (*atom->of + low.constant_ * atom->divisor) / (atom->divisor * divisor);
      }
      if (atom->kind == Kind::remainder && low.constant_ == 0 && atom->divisor % divisor == 0) {
        return digits.high + *atom->of / divisor % (atom->divisor / divisor);
      }
    }
    return digits.high + Index(Atom{Kind::quotient, 0, std::make_shared<Index>(low), divisor, low.lowest() / divisor,
                                    low.highest() / divisor});
  }

  static Index remainder(const Index& index, int64_t divisor) {
    const Digits digits = split(index, divisor);
    if (digits.low_fits()) return digits.low;
    const Index& low = digits.low;
    if (const auto inner = split_at_factor(low, divisor)) {
      return inner->high % (divisor / inner->radix) * inner->radix + inner->low;
    }
    for (const auto& [coefficient, atom] : low.terms_) {
      if (atom.kind != Kind::remainder || coefficient * atom.divisor % divisor != 0) continue;
      return (sum(low, Index(atom) * -coefficient) + *atom.of * coefficient) % divisor;
    }
    return Index(Atom{Kind::remainder, 0, std::make_shared<Index>(low), divisor, 0, divisor - 1});
  }
};

Index::Index(Atom atom) : constant_(0) { terms_.push_back({1, std::move(atom)}); }

Index Index::axis(int id, int64_t extent) {
  return extent <= 1 ? Index() : Index(Atom{.kind = Kind::axis, .id = id, .highest = extent - 1});
}

// Even one that can only be 0 stays, so that the instruction that checks it stays too.
Index Index::position(int instruction, int64_t extent) {
  return Index(Atom{.kind = Kind::position, .id = instruction, .highest = std::max<int64_t>(extent - 1, 0)});
}

int64_t Index::lowest() const {
  int64_t total = constant_;
  for (const auto& [coefficient, atom] : terms_) total += coefficient * (coefficient > 0 ? atom.lowest : atom.highest);
  return total;
}

int64_t Index::highest() const {
  int64_t total = constant_;
  for (const auto& [coefficient, atom] : terms_) total += coefficient * (coefficient > 0 ? atom.highest : atom.lowest);
  return total;
}

bool Index::depends_on(int axis) const {
  return std::ranges::any_of(terms_, [&](const Term& term) {
    return term.atom.divides() ? term.atom.of->depends_on(axis) : term.atom.kind == Kind::axis && term.atom.id == axis;
  });
}

int64_t Index::coefficient_of(int axis) const { return coefficient_in(*this, Atom{.kind = Kind::axis, .id = axis}); }

std::optional<int64_t> Index::stride_along(int axis, int64_t run) const {
  const auto linear_stride = [](const Index& index, int along) -> std::optional<int64_t> {
    for (const Term& term : index.terms_) {
      if (term.atom.divides() && term.atom.of->depends_on(along)) return {};
    }
    return index.coefficient_of(along);
  };
  if (const auto stride = linear_stride(*this, axis)) return stride;
  constexpr int kLane = -1;
  const Index by_runs = replaced([&](const Atom& leaf) {
    if (leaf.kind != Kind::axis || leaf.id != axis) return Index(leaf);
    const int64_t extent = leaf.highest + 1;
    return Index::axis(axis, divide_up(extent, run)) * run + Index::axis(kLane, std::min(run, extent));
  });
  return linear_stride(by_runs, kLane);
}

Index Index::replaced(const std::function<Index(const Atom&)>& leaf) const {
  Index result = constant_;
  for (const auto& [coefficient, atom] : terms_) {
    Index part = atom.divides() ? atom.of->replaced(leaf) : leaf(atom);
    if (atom.divides()) part = atom.kind == Kind::quotient ? part / atom.divisor : part % atom.divisor;
    result = IndexAlgebra::sum(result, part * coefficient);
  }
  return IndexAlgebra::recombined(std::move(result));
}

Index Index::substituted(std::span<const Index> axes) const {
  return replaced([&](const Atom& leaf) { return leaf.kind == Kind::axis ? axes[leaf.id] : Index(leaf); });
}

void Index::visit(const std::function<void(const Term&)>& visitor) const {
  for (const Term& term : terms_) {
    visitor(term);
    if (term.atom.divides()) term.atom.of->visit(visitor);
  }
}

int64_t Index::evaluate(std::span<const int64_t> axes, std::span<const int64_t> instructions) const {
  int64_t total = constant_;
  for (const auto& [coefficient, atom] : terms_) {
    if (atom.divides()) {
      const int64_t inner = atom.of->evaluate(axes, instructions);
      total += coefficient * (atom.kind == Kind::quotient ? inner / atom.divisor : inner % atom.divisor);
    } else {
      total += coefficient * (atom.kind == Kind::axis ? axes : instructions)[atom.id];
    }
  }
  return total;
}

Index operator+(const Index& a, const Index& b) { return IndexAlgebra::recombined(IndexAlgebra::sum(a, b)); }
Index operator-(const Index& a, const Index& b) { return a + b * -1; }
Index operator/(const Index& a, int64_t divisor) { return IndexAlgebra::quotient(a, divisor); }
Index operator%(const Index& a, int64_t divisor) { return IndexAlgebra::remainder(a, divisor); }
bool operator==(const Index& a, const Index& b) { return compare(a, b) == 0; }

Index operator*(const Index& a, int64_t factor) {
  if (factor == 0) return 0;
  Index result = a;
  result.constant_ *= factor;
  for (Index::Term& term : result.terms_) term.coefficient *= factor;
  return result;
}

std::string to_string(const Index& index) {
  std::vector<std::string> parts;
  for (const auto& [coefficient, atom] : index.terms()) {
    const std::string text =
        atom.divides() ? formatted("({}){}{}", *atom.of, atom.kind == Kind::quotient ? '/' : '%', atom.divisor)
                       : formatted("{}{}", atom.kind == Kind::axis ? 'a' : 'v', atom.id);
    parts.push_back(coefficient == 1 ? text : formatted("{}*{}", text, coefficient));
  }
  if (parts.empty() || index.constant() != 0) parts.push_back(std::to_string(index.constant()));
  return joined(parts, " + ");
}

}  // namespace cutaway
