#include "onnx/knowledge.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "evaluate/evaluate.h"
#include "ops/builder.h"

namespace cutaway::importer {
namespace {

constexpr int64_t kMostElements = 64;
constexpr int64_t kLargestSize = 2147483647;
constexpr double kMostCheapWork = 1 << 16;

// Nothing is known of what lies further up a chain than this, so that no chain overflows the stack.
class Descent {
 public:
  explicit Descent(int& depth) : depth_(depth) { ++depth_; }
  ~Descent() { --depth_; }
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  bool is_too_deep() const { return depth_ > 200; }

 private:
  int& depth_;
};

bool is_small(const Type& type) {
  const auto fits = [](const Size& size) { return size.is_constant() && size.value() <= kMostElements; };
  return std::ranges::all_of(type.shape, fits) && type.count().value() <= kMostElements;
}

// Symbolic arithmetic neither wraps nor rounds, so narrow types cannot follow it.
bool holds_sizes(DType dtype) {
  return dtype == DType::i64 || dtype == DType::i32 || dtype == DType::f32 || dtype == DType::f64 ||
         dtype == DType::boolean;
}

std::optional<Ratio> ratio_of(Scalar value, DType dtype) {
  if (!is_float(dtype)) return Ratio{value.integer()};
  for (int64_t bottom = 1; bottom <= 1024 && std::abs(value.real()) < 0x1p40; bottom *= 2) {
    const double top = value.real() * static_cast<double>(bottom);
    if (top == std::floor(top)) return Ratio{static_cast<int64_t>(top), bottom};
  }
  return {};
}

// Positions stand in for the elements, so that the reference evaluator can say where each one goes.
Tensor positions_from(int64_t first, Value x) {
  Tensor positions(DType::i64, to_ints(x.shape()));
  for (int64_t i = 0; i < positions.count(); ++i) positions.set(i, first + i);
  return positions;
}

Size truncated(const Knowledge& known, const Size& top, const Size& bottom) {
  if (known.is_not_negative(top)) return floor_divide(top, bottom);
  return floor_divide(max(top, 0), bottom) - floor_divide(max(-top, 0), bottom);
}

std::optional<Ratio> apply_unary(Fn fn, const Ratio& a, DType dtype) {
  if (fn == Fn::neg) return Ratio{-a.top, a.bottom};
  if (fn == Fn::abs) return Ratio{max(a.top, -a.top), a.bottom};
  if (fn == Fn::relu) return Ratio{max(a.top, 0), a.bottom};
  if (fn == Fn::floor) return Ratio{floor_divide(a.top, a.bottom)};
  if (fn == Fn::ceil) return Ratio{ceil_divide(a.top, a.bottom)};
  if (fn == Fn::bit_not && dtype == DType::boolean) return Ratio{1 - a.top};
  return {};
}

std::optional<Ratio> apply_binary(const Knowledge& known, Fn fn, const Ratio& a, const Ratio& b, DType dtype) {
  // Other fractions were rounded as floats, and exact arithmetic on them could give another answer.
  const auto is_exact = [](const Ratio& x) { return x.bottom < 1 << 20 && std::has_single_bit<uint64_t>(x.bottom); };
  if (!is_exact(a) || !is_exact(b)) return {};
  const int64_t bottom = std::max(a.bottom, b.bottom);
  const Size x = a.top * (bottom / a.bottom);
  const Size y = b.top * (bottom / b.bottom);
  const bool is_boolean = dtype == DType::boolean;
  const bool can_divide = y != 0 && known.is_not_negative(y);
  if (fn == Fn::add) return Ratio{x + y, bottom};
  if (fn == Fn::sub) return Ratio{x - y, bottom};
  if (fn == Fn::mul) return Ratio{a.top * b.top, a.bottom * b.bottom};
  if (fn == Fn::min || (fn == Fn::bit_and && is_boolean)) return Ratio{min(x, y), bottom};
  if (fn == Fn::max || (fn == Fn::bit_or && is_boolean)) return Ratio{max(x, y), bottom};
  if (fn == Fn::bit_xor && is_boolean) return Ratio{1 - known.equal(x, y)};
  if (fn == Fn::equal) return Ratio{known.equal(x, y)};
  if (fn == Fn::less) return Ratio{known.less(x, y)};
  if (fn == Fn::less_equal) return Ratio{1 - known.less(y, x)};
  if (fn == Fn::mod && can_divide) return Ratio{floor_modulo(x, y), bottom};
  if (fn == Fn::rem && can_divide) return Ratio{x - truncated(known, x, y) * y, bottom};
  if (fn == Fn::div && can_divide && !is_float(dtype)) return Ratio{truncated(known, x, y)};
  if (fn == Fn::div && can_divide && y.is_constant()) return Ratio{x, y.value()};
  if (fn == Fn::pow && b.bottom == 1 && b.top == 2) return Ratio{a.top * a.top, a.bottom * a.bottom};
  return {};
}

std::optional<Ratio> chosen(const Elements& in) {
  if (!in[0]) return {};
  const Size& condition = in[0]->top;
  if (condition.is_constant()) return in[condition == 0 ? 2 : 1];
  if (!in[1] || !in[2] || in[1]->bottom != in[2]->bottom) return {};
  return Ratio{in[2]->top + condition * (in[1]->top - in[2]->top), in[1]->bottom};
}

}  // namespace

Value sizes_value(Graph& graph, DType dtype, const Ints& shape, const Shape& values) {
  if (is_static(values)) return constant(graph, Tensor::from_ints(dtype, shape, to_ints(values)));
  return graph.emit(Sizes{dtype, shape, values});
}

Knowledge::Fact& Knowledge::fact(Value x) {
  const auto [place, is_new] = facts_.try_emplace(int64_t{x.node().id()} << 24 | x.index());
  Fact& result = place->second;
  if (!is_new) return result;
  const Op& op = x.node().op();
  const Descent descent(depth_);
  if (const Tensor* stored = constant_of(x)) budget_.add_weights(*(result.tensor = *stored));
  if (descent.is_too_deep() && !result.tensor) return result;
  if (op.is<Input>() || op.is<Random>() || op.is<Sizes>() || op.role() == Role::dynamic) return result;
  // A slice of a constant can have a fixed size and yet begin at a symbol.
  const bool is_fixed = is_static(x.shape()) && (!op.is<Slice>() || is_static(op.as<Slice>()->starts)) &&
                        (!op.is<Pad>() || is_static(op.as<Pad>()->before));
  result.is_constant = is_fixed;
  result.is_cheap = is_fixed && is_small(x.type());
  for (const Value operand : x.node().operands()) {
    const Fact& source = fact(operand);
    result.is_constant &= source.is_constant;
    result.is_cheap &= source.is_cheap;
  }
  if (result.is_cheap) result.is_cheap = work_of(x.node()) <= kMostCheapWork;
  return result;
}

std::optional<Tensor> Knowledge::tensor(Value x) {
  if (!is_constant(x)) return {};
  for (Values pending{x}; !pending.empty();) {
    const Node& node = pending.back().node();
    Fact& known = fact(pending.back());
    if (known.tensor || known.is_too_costly) {
      pending.pop_back();
      continue;
    }
    const size_t waiting = pending.size();
    std::vector<Tensor> operands;
    for (const Value operand : node.operands()) {
      const Fact& source = fact(operand);
      if (source.tensor) operands.push_back(*source.tensor);
      if (!source.tensor && !source.is_too_costly) pending.push_back(operand);
    }
    if (pending.size() > waiting) continue;
    known.is_too_costly = operands.size() < node.operands().size() || !(known.is_cheap || budget_.spend(node));
    if (!known.is_too_costly) known.tensor = budget_.held(evaluate(node.op(), operands).front(), operands);
  }
  return fact(x).tensor;
}

Elements Knowledge::elements(Value x) {
  if (!is_small(x.type())) return {};
  Fact& known = fact(x);
  if (!known.elements) {
    const Descent descent(depth_);
    known.elements = descent.is_too_deep() ? Elements() : derive(x);
    known.elements->resize(x.type().count().value());
  }
  return *known.elements;
}

Elements Knowledge::derive(Value x) {
  Elements result;
  const Op& op = x.node().op();
  if (fact(x).is_cheap) {
    const Tensor values = *tensor(x);
    for (int64_t i = 0; i < values.count(); ++i) result.push_back(ratio_of(values.get(i), values.dtype()));
    return result;
  }
  if (!holds_sizes(x.dtype())) return {};
  if (const auto* listed = op.as<Sizes>()) {
    for (const Size& size : listed->values) result.push_back(Ratio{size});
    return result;
  }
  if (!std::ranges::all_of(x.node().operands(), [](Value operand) { return is_small(operand.type()); })) return {};
  if (op.is<Reshape>()) return elements(x.operand(0));
  if (op.is<Slice>() && !is_static(op.as<Slice>()->starts)) return {};
  if (op.is<Transpose>() || op.is<Broadcast>() || op.is<Slice>()) return moved(x, 1);
  if (op.is<Gather>() || op.is<GatherElements>()) return moved(x, 1);
  if (op.is<Concat>() || op.is<Pad>()) return moved(x, x.node().operands().size());
  if (!op.is<Map>() && !op.is<Cast>() && !op.is<Reduce>()) return {};
  try {
    return op.is<Reduce>() ? reduced(x) : mapped(x);
  } catch (const Error&) {
    return {};  // It overflows as a size, so it is left to be computed as a tensor.
  }
}

Elements Knowledge::moved(Value x, size_t data_operands) {
  Elements pool;
  std::vector<Tensor> operands;
  for (const Value operand : x.node().operands()) {
    if (operands.size() < data_operands) {
      operands.push_back(positions_from(std::ssize(pool), operand));
      std::ranges::move(elements(operand), std::back_inserter(pool));
    } else if (fact(operand).is_cheap) {
      operands.push_back(*tensor(operand));
    } else {
      return {};
    }
  }
  if (std::ranges::none_of(pool, [](const auto& element) { return element.has_value(); })) return {};
  return permuted(pool, evaluate(x.node().op(), operands)[0].to_ints());
}

Elements Knowledge::mapped(Value x) {
  const Ints shape = to_ints(x.shape());
  std::vector<Elements> operands;
  for (const Value operand : x.node().operands()) {
    operands.push_back(elements(operand));
    if (operand.shape() == x.shape()) continue;
    const Tensor positions = evaluate(Broadcast{x.shape()}, {positions_from(0, operand)})[0];
    operands.back() = permuted(operands.back(), positions.to_ints());
  }
  const Map* function = x.as<Map>();
  const DType from = x.operand(0).dtype();
  Elements result(product(shape));
  for (size_t i = 0; i < result.size(); ++i) {
    Elements in;
    for (const Elements& operand : operands) in.push_back(operand[i]);
    if (in.size() == 3) {
      result[i] = chosen(in);
    } else if (!in[0] || !in.back()) {
      continue;
    } else if (function) {
      result[i] = in.size() == 1 ? apply_unary(function->fn, *in[0], from)
                                 : apply_binary(*this, function->fn, *in[0], *in[1], from);
    } else if (x.dtype() == DType::boolean) {
      result[i] = Ratio{1 - equal(in[0]->top, 0)};
    } else if (x.dtype() != DType::i32 || !in[0]->top.is_constant() || std::abs(in[0]->top.lower_bound()) < 0x1p31) {
      result[i] = is_float(x.dtype()) ? *in[0] : Ratio{truncated(*this, in[0]->top, in[0]->bottom)};
    }
  }
  return result;
}

Elements Knowledge::reduced(Value x) {
  const Reduction reduction = x.as<Reduce>()->reduction;
  const Elements in = elements(x.operand(0));
  if (in.empty() || x.type().count() != 1 || reduction == Reduction::mean) return {};
  const Fn fn = reduction == Reduction::sum       ? Fn::add
                : reduction == Reduction::product ? Fn::mul
                : reduction == Reduction::min     ? Fn::min
                                                  : Fn::max;
  std::optional<Ratio> total = in[0];
  for (size_t i = 1; i < in.size() && total; ++i) {
    total = in[i] ? apply_binary(*this, fn, *total, *in[i], x.dtype()) : std::nullopt;
  }
  return {total};
}

std::optional<Shape> Knowledge::sizes(Value x) {
  if (!is_small(x.type())) return {};
  Shape result;
  for (const std::optional<Ratio>& element : elements(x)) {
    if (!element || element->bottom != 1) return {};
    result.push_back(element->top);
  }
  return result;
}

Shape Knowledge::read_sizes(Value x, Sign sign) {
  if (std::optional<Shape> known = sizes(x)) return *known;
  if (const std::optional<Tensor> values = tensor(x)) return to_shape(values->to_ints());
  const Descent descent(depth_);
  Shape result;
  // Reading at the source gives all readers of one number the same symbol.
  const bool keeps_values = x.as<Cast>() && x.dtype() == DType::i64 && is_integer(x.operand(0).dtype());
  const bool reshapes_a_list = x.as<Reshape>() && is_static(x.operand(0).shape());
  if (!descent.is_too_deep() &&
      (reshapes_a_list || keeps_values ||
       (x.as<Concat>() && x.rank() == 1 && std::ranges::all_of(x.node().operands(), is_static, &Value::shape)))) {
    for (const Value part : x.node().operands()) std::ranges::move(read_sizes(part, sign), std::back_inserter(result));
  } else {
    // Symbols are never negative, so a signed number is the difference of two.
    const int64_t count = x.type().count().value();
    const Value flat = clamp(cast(reshape(x, {count}), DType::i64), -kLargestSize, kLargestSize);
    const Value parts = sign == Sign::any ? map(Fn::max, concat({flat, -flat}, 0), 0) : flat;
    Shape symbols(parts.dim(0).value());
    for (Size& symbol : symbols) symbol = x.graph().fresh_symbol("n");
    x.graph().emit(ReadSizes{symbols}, {parts});
    for (int64_t i = 0; i < count; ++i)
      result.push_back(sign == Sign::any ? symbols[i] - symbols[count + i] : symbols[i]);
  }
  Elements& remembered = fact(x).elements.emplace();
  for (const Size& size : result) remembered.push_back(Ratio{size});
  return result;
}

Value Knowledge::folded(Value x) {
  const Fact& known = fact(x);
  if (!is_small(x.type()) || x.as<Constant>() || x.as<Sizes>()) return x;
  if (known.is_cheap && !is_float(x.dtype())) return constant(x.graph(), *tensor(x));
  // This also records the elements of floats, which keeps the recursion of later questions shallow.
  const std::optional<Shape> values = sizes(x);
  if (!values || is_float(x.dtype()) || values->empty()) return x;
  return sizes_value(x.graph(), x.dtype(), to_ints(x.shape()), *values);
}

void Knowledge::note_axis_size(const Size& size) {
  if (size.lower_bound() < 0) axis_sizes_.insert(to_string(size));
}

bool Knowledge::is_not_negative(const Size& size) const {
  return size.lower_bound() >= 0 || (!size.is_constant() && axis_sizes_.contains(to_string(size)));
}

Size Knowledge::less(const Size& a, const Size& b) const {
  if (provably_less(a, b) || (provably_less(a, 0) && is_not_negative(b))) return 1;
  if (provably_at_most(b, a) || (provably_at_most(b, 0) && is_not_negative(a))) return 0;
  return min(max(b - a, 0), 1);
}

Size Knowledge::equal(const Size& a, const Size& b) const { return max(1 - less(a, b) - less(b, a), 0); }

}  // namespace cutaway::importer
