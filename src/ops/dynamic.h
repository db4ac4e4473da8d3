#pragma once

#include <functional>

#include "ir/op.h"

// Operators that the host drives, between plans. Where a size in a result's type is a bare symbol that is not yet
// bound (see Graph::fresh_symbol), running the operator binds it.
namespace cutaway {

// Binds one symbol to each element of an integer tensor, none of which may be negative. Its result is its operand.
struct ReadSizes {
  static constexpr std::string_view name = "read_sizes";
  static constexpr Role role = Role::dynamic;
  std::vector<Size> symbols;

  void fields(Fields& f) { f("", symbols); }
  static Type infer(const Operands& in) { return in[0]; }
};

// The positions of the non-zero elements, as i64[rank, count].
struct NonZero {
  static constexpr std::string_view name = "non_zero";
  static constexpr Role role = Role::dynamic;
  Size count;

  void fields(Fields& f) { f("count", count); }
  Type infer(const Operands& in) const { return {DType::i64, {in[0].rank(), count}}; }
};

// ONNX's operator, with all five operands: boxes, scores, and scalars for the most boxes, the overlap and the score.
struct NonMaxSuppression {
  static constexpr std::string_view name = "non_max_suppression";
  static constexpr Role role = Role::dynamic;
  bool centred_boxes;
  Size count;

  void fields(Fields& f) {
    f("centred_boxes", centred_boxes);
    f("count", count);
  }
  Type infer(const Operands& in) const;
};

// if(condition, captures...). Each branch takes all the captures as its inputs, and sees the symbols bound outside.
struct If {
  static constexpr std::string_view name = "if";
  static constexpr Role role = Role::dynamic;
  std::shared_ptr<const Graph> then_branch;
  std::shared_ptr<const Graph> else_branch;
  Types results;

  void fields(Fields& f);
  Types infer(const Operands& in) const;
};

// loop(most trips: i64, condition, carried..., captures...) -> carried..., stacked...
// body(trip: i64, condition, carried..., captures...) -> condition, carried..., one slice of each stacked...
// The body sees the symbols bound outside. Its own, in the types of its inputs, are bound anew on each trip.
struct Loop {
  static constexpr std::string_view name = "loop";
  static constexpr Role role = Role::dynamic;
  std::shared_ptr<const Graph> body;
  int carried;
  Types results;

  void fields(Fields& f);
  Types infer(const Operands& in) const;
};

// A function on host tensors: for plug-ins, and for rare operators that no kernel serves.
struct HostCall {
  static constexpr std::string_view name = "host_call";
  static constexpr Role role = Role::dynamic;
  std::string title;
  std::function<std::vector<Tensor>(const std::vector<Tensor>&)> function;
  Types results;

  void fields(Fields& f);
  Types infer(const Operands& /*in*/) const { return results; }
};

}  // namespace cutaway
