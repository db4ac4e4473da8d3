#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"

namespace cutaway {

// Values for symbols, by name.
class Bindings {
 public:
  Bindings() = default;
  Bindings(std::initializer_list<std::pair<std::string, int64_t>> entries);

  void set(const std::string& symbol, int64_t value);
  std::optional<int64_t> find(const std::string& symbol) const;
  const auto& entries() const { return entries_; }  // Sorted by name.
  bool operator==(const Bindings&) const = default;

 private:
  std::vector<std::pair<std::string, int64_t>> entries_;
};

std::string to_string(const Bindings& bindings);  // "batch=8, seq=128"

// An integer that may depend on symbols, which stand for sizes and so are never negative. It is kept as a canonical
// polynomial, so `==` means "provably equal", and `!=` only "not provably equal": see provably_differ().
class Size {
 public:
  Size(int64_t value = 0) : constant_(value) {}
  static Size symbol(const std::string& name);

  bool is_constant() const { return terms_ == nullptr; }
  int64_t value() const;                             // It must be constant.
  std::optional<std::string> as_symbol() const;      // Its name, if it is one bare symbol.
  std::vector<std::string> symbols() const;          // Those it depends on.
  Size substituted(const Bindings& bindings) const;  // Symbols without a binding stay.

  // What is certain of its range, whatever the symbols are.
  double lower_bound() const;
  double upper_bound() const;

  friend bool operator==(const Size& a, const Size& b);

  struct Terms;  // The representation, in ir/polynomial.h.

 private:
  friend struct Polynomial;
  int64_t constant_;
  std::shared_ptr<const Terms> terms_;
};

Size operator+(const Size& a, const Size& b);
Size operator-(const Size& a, const Size& b);
Size operator-(const Size& a);
Size operator*(const Size& a, const Size& b);
Size floor_divide(const Size& a, const Size& b);
Size ceil_divide(const Size& a, const Size& b);  // For a positive `b`.
Size floor_modulo(const Size& a, const Size& b);
Size min(const Size& a, const Size& b);
Size max(const Size& a, const Size& b);
Size broadcast_size(const Size& a, const Size& b);  // `b` where `a` is 1, else `a`.

bool provably_differ(const Size& a, const Size& b);
bool provably_less(const Size& a, const Size& b);
bool provably_at_most(const Size& a, const Size& b);

std::string to_string(const Size& size);

}  // namespace cutaway
