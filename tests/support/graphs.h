#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "ops/builder.h"
#include "support/tensors.h"

namespace cutaway {

// The nodes added from now on come from an ONNX node of this name.
void begin_node(Graph& graph, const std::string& name, const std::string& op_type = "Test");

// A constant of random_tensor()'s values. Each one in a graph differs.
Value random_constant(Graph& graph, const Ints& shape, DType dtype = DType::f32);

// A random_tensor() for each input. Every symbol in their shapes must be bound.
std::vector<Tensor> random_inputs(const Graph& graph, const Bindings& bindings = {}, uint64_t seed = 0);

// The operators that run, in order: no inputs or constants. A map goes by its function: "conv", "add", "relu".
std::vector<std::string> op_names(const Graph& graph);
std::vector<std::string> origin_names(Value value);

// Matches a graph whose outputs are close to those of `expected`, which must outlive the matcher, on random inputs.
testing::Matcher<const Graph&> ComputesSameAs(const Graph& expected, Bindings bindings = {}, double tolerance = -1);

// The first error that `action` throws. The test fails if it throws none.
Diagnostic fault_of(const std::function<void()>& action);

void PrintTo(const Graph& graph, std::ostream* stream);

}  // namespace cutaway
