#pragma once

#include <optional>

#include "ir/graph.h"
#include "ops/composite.h"
#include "ops/dynamic.h"
#include "ops/generate.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/map.h"
#include "ops/movement.h"
#include "ops/reduce.h"

// Formulas over values. Each function adds nodes to its operands' graph, and none where the result is its operand.
namespace cutaway {

// A value, or a number that takes the element type of the value beside it.
struct Term {
  Term(Value operand) : value(operand) {}
  Term(Scalar literal) : number(literal) {}
  Term(double literal) : number(literal) {}
  Term(int64_t literal) : number(literal) {}
  Term(int literal) : number(literal) {}

  Value value;
  Scalar number;
};

Value constant(Graph& graph, Tensor tensor);
Value scalar(Graph& graph, DType dtype, Scalar value);
Value size_scalar(Graph& graph, DType dtype, const Size& size);
Value iota(Graph& graph, const Size& length, DType dtype = DType::i64);

Value map(Fn fn, Value x);
Value map(Fn fn, const Term& a, const Term& b);
Value select(Value condition, const Term& a, const Term& b);
Value clamp(Value x, const Term& low, const Term& high);
Value operator+(const Term& a, const Term& b);
Value operator-(const Term& a, const Term& b);
Value operator*(const Term& a, const Term& b);
Value operator/(const Term& a, const Term& b);
Value operator-(Value x);

Value cast(Value x, DType to);
Value soft_cast(Value x, DType to);  // Soft where that means anything: to f16 or bf16.
Value at_least_f32(Value x);

Value reshape(Value x, const Shape& shape);
Value unsqueeze(Value x, int axis);
Value squeeze(Value x, int axis);
Value transpose(Value x, const Ints& permutation);
Value move_axis(Value x, int from, int to);
Value broadcast(Value x, const Shape& shape);
Value slice(Value x, int axis, const Size& start, const Size& size, int64_t step = 1);
Value concat(const Values& parts, int axis);
Value gather(Value x, Value indices, int axis);

Value reduce(Reduction reduction, Value x, Ints axes);  // The axes stay, with size 1.
Value matmul(Value a, Value b);

Ints axes_between(int first, int end);

// Questions about a value that add no node.
const Tensor* constant_of(Value x);
std::optional<Scalar> single_constant(Value x);  // If it is a constant with one element.
bool is_map(Value x, Fn fn);

}  // namespace cutaway
