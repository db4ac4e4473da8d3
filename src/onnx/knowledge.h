#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "evaluate/budget.h"

namespace cutaway::importer {

// An element that is known in terms of sizes. Exporters take sizes through floats, hence the fraction.
struct Ratio {
  Size top;
  int64_t bottom = 1;
};

using Elements = std::vector<std::optional<Ratio>>;

enum class Sign : uint8_t { any, not_negative };

// What can be told of a graph's values before it runs. It follows the core operators, so every formula benefits.
class Knowledge {
 public:
  bool is_constant(Value x) { return fact(x).is_constant; }
  std::optional<Tensor> tensor(Value x);  // Evaluates it, if it is constant and the budget allows.

  Elements elements(Value x);            // None, unless it is small.
  std::optional<Shape> sizes(Value x);   // If every element is a known integer.
  Shape read_sizes(Value x, Sign sign);  // Has the host read those that are not. The shape must be static.

  // A Constant or Sizes in place of a small tensor of known integers. Any other value as it is.
  Value folded(Value x);

  // Bounds cannot show that `(height - 7) / 2` is not negative, but its being the size of an axis does.
  void note_axis_size(const Size& size);
  bool is_not_negative(const Size& size) const;
  Size less(const Size& a, const Size& b) const;  // 1 or 0, here and in the next.
  Size equal(const Size& a, const Size& b) const;

 private:
  struct Fact {
    bool is_constant = false;
    bool is_cheap = false;  // It is constant, and so small, with all that it comes from, that evaluating costs nothing.
    bool is_too_costly = false;
    std::optional<Tensor> tensor;
    std::optional<Elements> elements;
  };

  Fact& fact(Value x);
  Elements derive(Value x);
  Elements moved(Value x, size_t data_operands);
  Elements mapped(Value x);
  Elements reduced(Value x);

  std::unordered_map<int64_t, Fact> facts_;
  std::set<std::string> axis_sizes_;
  FoldingBudget budget_;
  int depth_ = 0;  // Of the recursion towards operands.
};

Value sizes_value(Graph& graph, DType dtype, const Ints& shape, const Shape& values);  // A Constant, if they all are.

}  // namespace cutaway::importer
