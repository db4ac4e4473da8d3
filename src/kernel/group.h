#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "kernel/kernel.h"

namespace cutaway {

// An anchor's operand, read in place: element `offset + dot(position, strides)` of the group's input `buffer`.
struct View {
  int buffer = 0;
  DType dtype = DType::f32;  // As stored. It differs from Group::operand_types where a cast was absorbed.
  int64_t offset = 0;
  Ints sizes;
  Ints strides;        // Never negative. Zero broadcasts.
  int64_t period = 0;  // Unless it is 0, positions on the first axis count modulo it. Only where the policy agrees.

  bool is_dense() const;  // Row-major, from element 0.
};

// Nodes that run as one layer. It is one of:
//  - a kernel alone;
//  - a MatMul, Conv or ConvTranspose anchor, with the kernel as its epilogue. That has exactly two axes, both parallel:
//    the rows (all of the result's axes but the last, flattened) and the columns. It is at least a plain store;
//  - any other anchor (Attention, Scan, Scatter, Sort, Random, Fourier, or a composite that the back end keeps whole),
//    which writes the one output densely. The kernel is empty.
struct Group {
  std::optional<Op> anchor;
  std::vector<View> operands;
  Types operand_types;
  Type anchor_type;
  Kernel kernel;

  // The dense buffers that it reads and writes. A reshape is never a buffer: readers name the value that was reshaped.
  Values inputs;
  Values outputs;
  Origins origins;

  // The engine was not built for these sizes, and the next run may bring others. A back end that compiles should then
  // make code that serves those too.
  bool sizes_vary = false;
};

// What the group computes, in full, but with no names and no weights. Equal text means that one tactic suits both.
std::string signature(const Group& group);
std::string title(const Group& group);  // For people: "conv+add+relu".

// An epilogue that libraries can take: output 0, dense, = activation(anchor + bias[column] + residual[row, column]).
// The output and the residual have the anchor's type. The bias has that type or f32.
struct SimpleEpilogue {
  std::optional<int> bias;  // Positions in Group::inputs. Both are dense, and begin at element 0.
  std::optional<int> residual;
  std::optional<Fn> activation;                    // relu, gelu, gelu_tanh, silu, hard_swish, sigmoid or tanh
  std::optional<std::pair<double, double>> clamp;  // In place of an activation.
};
std::optional<SimpleEpilogue> as_simple_epilogue(const Group& group);

// The epilogue on its own, reading the anchor's dense result from one more input, after the group's.
Kernel detached_epilogue(const Group& group, DType anchor_stored_as);

// A whole MatMul, Conv or ConvTranspose group as one plain kernel: slow, but it runs wherever kernels do.
Kernel plain_kernel(const Group& group);

// Copies a view of input 0 into the dense output 0.
Kernel copy_kernel(const View& view, DType to);

}  // namespace cutaway
