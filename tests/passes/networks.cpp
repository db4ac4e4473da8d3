#include "networks.h"

namespace cutaway {

Value Passes::input(const Shape& shape, DType dtype) {
  return before.add_input(formatted("x{}", before.inputs().size()), {dtype, shape});
}

Value Passes::conv(Value x, int64_t outputs, int64_t taps, int64_t stride, int64_t pad) {
  const Conv op{{{stride, stride}, {1, 1}, {pad, pad}, {pad, pad}}};
  const Value filters = move_axis(weights({outputs, x.dim(1).value(), taps, taps}), 1, 3);
  return move_axis(before.emit(op, {move_axis(x, 1, 3), filters}) + weights({outputs}), 3, 1);
}

Value Passes::linear(Value x, int64_t outputs) {
  const Value product = matmul(x, transpose(weights({outputs, x.dim(-1).value()}), {1, 0}));
  return weights({outputs}) + product;
}

Value Passes::layer_norm(Value x) {
  const Ints width{x.dim(-1).value()};
  return before.emit(LayerNorm{x.rank() - 1, 1e-5}, {x, weights(width), weights(width)});
}

std::vector<std::string> Passes::optimised(const Values& outputs, Precision precision) {
  for (const Value output : outputs) before.add_output(formatted("y{}", before.outputs().size()), output);
  after = specialise(before, {});
  optimise(after, precision);
  tolerance_ = precision == Precision::fp16 ? 5e-3 : precision == Precision::bf16 ? 5e-2 : 1e-5;
  for (const int64_t batch : {1, 3}) expect_same_answers(batch);
  return op_names(after);
}

std::vector<std::string> Passes::simplified(int64_t batch) {
  after = specialise(after, {{"n", batch}});
  simplify(after);
  expect_same_answers(batch);
  return op_names(after);
}

void Passes::expect_same_answers(int64_t batch) const {
  EXPECT_THAT(after, ComputesSameAs(before, {{"n", batch}}, tolerance_));
}

Value Passes::find(std::string_view op) const {
  for (const Node* node : after.nodes()) {
    if (node->op().name() == op) return node->result();
  }
  throw_internal_error(formatted("there is no {} in\n{}", op, after));
}

std::string Passes::misses() const {
  std::string text;
  for (const Miss& miss : after.provenance().misses) text += formatted("{}: {}\n", miss.rule, miss.reason);
  return text;
}

std::vector<std::string> without_reshapes(std::vector<std::string> names) {
  std::erase(names, "reshape");
  return names;
}

}  // namespace cutaway
