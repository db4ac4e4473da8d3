// Matrix products.
#include <algorithm>
#include <cctype>
#include <map>

#include "onnx/operators/formulas.h"
#include "onnx/operators/linear.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

Value scaled(Value x, double factor) {
  if (factor == 1) return x;
  return is_float(x.dtype()) ? x * factor : cast(cast(x, DType::f64) * factor, x.dtype());
}

Value gemm(Call& n) {
  const Value a = n.flag("transA") ? transpose(n.ranked(0, 2, 2), {1, 0}) : n.ranked(0, 2, 2);
  const Value b = n.flag("transB") ? transpose(n.ranked(1, 2, 2), {1, 0}) : n.ranked(1, 2, 2);
  if (provably_differ(a.dim(1), b.dim(0))) {
    throw Error(codes::shape_mismatch, "cannot multiply {} by {}: {} values meet weights for {}", n[0].type(),
                n[1].type(), a.dim(1), b.dim(0))
        .label(n.label(0, formatted("has {} {}", a.dim(1), n.flag("transA") ? "rows, and `transA` is set" : "columns")))
        .label(n.label(1, formatted("has {} {}", b.dim(0), n.flag("transB") ? "columns, and `transB` is set" : "rows")))
        .help(a.dim(1) == b.dim(1) ? "the sizes agree if `transB` is flipped"
                                   : "use the input size that the weights were made for, or weights for this one");
  }
  const Value result = scaled(matmul(a, b), n.real("alpha"));
  if (!n.has(2) || n.real("beta") == 0) return result;
  Operands(n.operands()).require_broadcast(2, result.shape());
  return result + scaled(n[2], n.real("beta"));
}

// A tensor with a letter for each axis. The axes that "..." stands for get digits.
struct Factor {
  Value value;
  std::string letters;

  Size size_of(const std::string& some) const {
    Size size = 1;
    for (const char letter : some) size = size * value.dim(static_cast<int64_t>(letters.find(letter)));
    return size;
  }
  Value arranged(const std::string& order) const {
    Ints permutation;
    for (const char letter : order) permutation.push_back(static_cast<int64_t>(letters.find(letter)));
    return transpose(value, permutation);
  }
};

bool holds(const std::string& letters, char letter) { return letters.find(letter) != std::string::npos; }

std::string spelled_out(std::string term, size_t rank) {
  const size_t dots = term.find("...");
  if (dots == std::string::npos || rank + 3 < term.size() || rank + 3 > term.size() + 10) return term;
  const size_t count = rank + 3 - term.size();
  return term.replace(dots, 3, std::string("0123456789").substr(10 - count));
}

// Takes diagonals where a letter repeats, and sums over the letters that are not `needed`.
Factor simplified(Factor x, const std::string& needed) {
  for (int axis = x.value.rank() - 1; axis >= 0; --axis) {
    const auto first = static_cast<int>(x.letters.find(x.letters[axis]));
    if (first != axis)
      x.value = select(equal(positions_along(x.value, first), positions_along(x.value, axis)), x.value, 0);
    if (first == axis && holds(needed, x.letters[axis])) continue;
    x.value = squeeze(reduce(Reduction::sum, x.value, {axis}), axis);
    x.letters.erase(axis, 1);
  }
  return x;
}

Factor contracted(Factor a, Factor b, const std::string& needed) {
  std::string batch;
  std::string rows;
  std::string inner;
  std::string columns;
  for (const char letter : a.letters)
    (!holds(b.letters, letter) ? rows : holds(needed, letter) ? batch : inner) += letter;
  std::ranges::copy_if(b.letters, std::back_inserter(columns), [&](char letter) { return !holds(a.letters, letter); });
  for (const char letter : inner) {
    for (auto [x, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
      Shape shape = x->value.shape();
      if (Size& size = shape[x->letters.find(letter)]; size == 1) size = other->size_of({letter});
      x->value = broadcast(x->value, shape);
    }
  }
  const auto matrices = [&](const Factor& x, const std::string& down, const std::string& across) {
    const Value arranged = x.arranged(batch + down + across);
    Shape shape = sizes_between(arranged, 0, static_cast<int>(batch.size()));
    shape.insert(shape.end(), {x.size_of(down), x.size_of(across)});
    return reshape(arranged, shape);
  };
  const Value left = matrices(a, rows, inner);
  const Value right = matrices(b, inner, columns);
  const Value result = inner.empty() ? left * right : matmul(left, right);
  Shape shape = sizes_between(result, 0, result.rank() - 2);
  for (const char letter : rows) shape.push_back(a.size_of({letter}));
  for (const char letter : columns) shape.push_back(b.size_of({letter}));
  return {reshape(result, shape), batch + rows + columns};
}

// A letter stands for one size, to which a size of 1 broadcasts.
void check_letters(const Call& n, const std::vector<Factor>& factors) {
  std::map<char, std::pair<int, int>> seen;  // The operand and the axis.
  for (int position = 0; position < std::ssize(factors); ++position) {
    for (int axis = 0; axis < n[position].rank(); ++axis) {
      const char letter = factors[position].letters[axis];
      const Size& size = n[position].dim(axis);
      if (!provably_differ(size, 1)) continue;
      const auto [first, first_axis] = seen.try_emplace(letter, position, axis).first->second;
      if (!provably_differ(n[first].dim(first_axis), size)) continue;
      throw Error(codes::shape_mismatch, "`{}` in the equation \"{}\" stands for both {} and {}",
                  letter <= '9' ? "..." : std::string{letter}, n.text("equation"), n[first].dim(first_axis), size)
          .label(n.label(first, formatted("has {} on axis {}", n[first].dim(first_axis), first_axis)))
          .label(n.label(position, formatted("has {} on axis {}", size, axis)))
          .help("give those axes one size, or different letters");
    }
  }
}

Value einsum(Call& n) {
  std::string equation = n.text("equation");
  std::erase(equation, ' ');
  const auto refuse = [&](std::string_view why) {
    return Error(codes::invalid_attribute, "the equation \"{}\" {}", equation, why);
  };
  const size_t arrow = equation.find("->");
  std::string terms = equation.substr(0, arrow) + ",";
  if (std::ranges::count(terms, ',') != n.count()) throw refuse(formatted("is not for {} operands", n.count()));
  std::vector<Factor> factors;
  std::map<char, int> counts;
  for (int position = 0; position < n.count(); ++position, terms.erase(0, terms.find(',') + 1)) {
    const std::string letters = spelled_out(terms.substr(0, terms.find(',')), n[position].rank());
    if (std::ssize(letters) != n[position].rank()) {
      throw refuse("does not give one letter to each axis")
          .label(n.label(position, formatted("has rank {}", n[position].rank())));
    }
    for (const char letter : letters) ++counts[letter];
    factors.push_back({n[position], letters});
  }
  check_letters(n, factors);
  std::string digits;
  std::string singles;
  for (const auto& [letter, count] : counts) {
    if (std::isdigit(static_cast<unsigned char>(letter)) != 0) digits += letter;
    if (!holds(digits, letter) && count == 1) singles += letter;
  }
  std::string wanted = arrow == std::string::npos ? digits + singles : equation.substr(arrow + 2);
  if (const size_t dots = wanted.find("..."); dots != std::string::npos) wanted.replace(dots, 3, digits);
  for (const char letter : wanted) {
    if (!counts.contains(letter) || std::ranges::count(wanted, letter) > 1) throw refuse("has an invalid result");
  }
  const auto needed_from = [&](size_t first) {
    std::string needed = wanted;
    for (size_t i = first; i < factors.size(); ++i) needed += factors[i].letters;
    return needed;
  };
  Factor result = simplified(factors[0], needed_from(1));
  for (size_t i = 1; i < factors.size(); ++i) {
    result = contracted(result, simplified(factors[i], needed_from(i + 1) + result.letters), needed_from(i + 1));
  }
  return result.arranged(wanted);
}

constexpr Operator kOperators[] = {
    {"Einsum", einsum},
    {"Gemm", gemm},
    {"MatMul", [](Call& n) { return numpy_matmul(n[0], n[1]); }},
};

}  // namespace

Value numpy_matmul(Value a, Value b) {
  Value result = matmul(a.rank() == 1 ? unsqueeze(a, 0) : a, b.rank() == 1 ? unsqueeze(b, 1) : b);
  if (a.rank() == 1) result = squeeze(result, result.rank() - 2);
  return b.rank() == 1 ? squeeze(result, result.rank() - 1) : result;
}

Family product_operators() { return kOperators; }

}  // namespace cutaway::importer
