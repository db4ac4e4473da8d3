#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/size.h"

// How a Size is represented. Only the implementation of Size includes this.
namespace cutaway {

// A factor that polynomial arithmetic cannot see into.
struct Atom {
  enum class Kind : uint8_t { symbol, quotient, min, max, broadcast };
  Kind kind;
  std::string text;  // Canonical, so it serves for equality and order.
  std::vector<Size> operands;
  double lower;
  double upper;
};

// A sorted product of atoms. The empty one is the constant term.
using Monomial = std::vector<std::shared_ptr<const Atom>>;

// Highest degree first. Multiplying two monomials by a third keeps their order, which long division needs.
struct MonomialOrder {
  bool operator()(const Monomial& a, const Monomial& b) const;
};

struct Polynomial {
  explicit Polynomial(const Size& size = 0);
  static Size from_atom(Atom atom);
  static const Atom* as_atom(const Size& size);         // If the size is exactly one.
  static const std::string& text_of(const Size& size);  // It must not be constant.

  void add(const Monomial& monomial, int64_t coefficient);
  void add_product(const Polynomial& factor, const Monomial& monomial, int64_t coefficient);
  std::optional<Size> divided_exactly(const Polynomial& divisor) const;
  Size to_size() const;

  std::map<Monomial, int64_t, MonomialOrder> terms;
};

struct Size::Terms {
  Polynomial polynomial;
  std::string text;
  double lower;
  double upper;
  int depth = 0;  // Of atoms within atoms.
};

}  // namespace cutaway
