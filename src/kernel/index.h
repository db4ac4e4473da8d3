#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cutaway {

// An integer expression over a kernel's axes: a constant plus multiples of atoms. The operators simplify by the
// atoms' ranges, so a reshape that is undone leaves no division behind.
class Index {
 public:
  struct Atom {
    enum class Kind : uint8_t {
      axis,       // The position along axis `id`.
      position,   // The result of instruction `id`, which is a `position`.
      quotient,   // `of` / `divisor`, rounded down. `of` is never negative.
      remainder,  // `of` modulo `divisor`. `of` is never negative.
    };
    Kind kind = Kind::axis;
    int id = 0;
    std::shared_ptr<const Index> of;
    int64_t divisor = 1;
    int64_t lowest = 0;
    int64_t highest = 0;

    bool divides() const { return of != nullptr; }
  };
  struct Term {
    int64_t coefficient;
    Atom atom;
  };

  Index(int64_t constant = 0) : constant_(constant) {}
  explicit Index(Atom atom);
  static Index axis(int id, int64_t extent);
  static Index position(int instruction, int64_t extent);

  int64_t constant() const { return constant_; }
  const std::vector<Term>& terms() const { return terms_; }
  int64_t lowest() const;
  int64_t highest() const;

  bool depends_on(int axis) const;  // Directly: `position` atoms are not looked into.
  // The step between neighbours along `axis`, if it is the same within each aligned run of `run` positions.
  std::optional<int64_t> stride_along(int axis, int64_t run) const;
  Index substituted(std::span<const Index> axes) const;                 // Each axis i becomes axes[i].
  Index replaced(const std::function<Index(const Atom&)>& leaf) const;  // For each axis and each position.
  void visit(const std::function<void(const Term&)>& visitor) const;    // Each term, nested ones too.
  int64_t coefficient_of(int axis) const;                               // Outside any division.
  int64_t evaluate(std::span<const int64_t> axes, std::span<const int64_t> instructions = {}) const;

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator-(const Index& a, const Index& b);
  friend Index operator*(const Index& a, int64_t factor);
  friend Index operator/(const Index& a, int64_t divisor);
  friend Index operator%(const Index& a, int64_t divisor);
  friend bool operator==(const Index& a, const Index& b);

 private:
  friend struct IndexAlgebra;
  int64_t constant_;
  std::vector<Term> terms_;
};

std::string to_string(const Index& index);

}  // namespace cutaway
