#pragma once

#include "passes/passes.h"
#include "support/graphs.h"

// Pieces of networks, in the forms that the importer gives them.
namespace cutaway {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

inline const Size kBatch = Size::symbol("n");

// A graph under construction, and then what the optimiser makes of it.
class Passes : public testing::Test {
 protected:
  Value input(const Shape& shape, DType dtype = DType::f32);
  Value weights(const Ints& shape) { return random_constant(before, shape); }
  void node(const std::string& name) { begin_node(before, name); }

  Value conv(Value x, int64_t outputs, int64_t taps, int64_t stride = 1, int64_t pad = 0);  // Channels first.
  Value linear(Value x, int64_t outputs);
  Value softmax(Value x) { return before.emit(Softmax{x.rank() - 1}, {x}); }
  Value layer_norm(Value x);

  // Optimises a copy, expects the same answers for batches of 1 and 3, and returns the names of its operators.
  std::vector<std::string> optimised(const Values& outputs, Precision precision = Precision::fp32);
  // Goes on to specialise and simplify it.
  std::vector<std::string> simplified(int64_t batch);

  Value result(size_t index = 0) const { return after.outputs().at(index).value; }
  Value find(std::string_view op) const;  // The first result of an operator with this name.
  std::string misses() const;

  Graph before;
  Graph after;

 private:
  void expect_same_answers(int64_t batch) const;
  double tolerance_ = 1e-5;
};

std::vector<std::string> without_reshapes(std::vector<std::string> names);

}  // namespace cutaway
