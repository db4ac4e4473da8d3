#include "kernel/group.h"

namespace cutaway {
namespace {

using Kind = Instruction::Kind;

// Takes an epilogue apart, from its store back to the anchor.
class EpilogueMatcher {
 public:
  explicit EpilogueMatcher(const Group& group)
      : body_(group.kernel.body),
        dtype_(group.anchor_type.dtype),
        column_(Index::axis(1, group.kernel.extents[1])),
        dense_(Index::axis(0, group.kernel.extents[0]) * group.kernel.extents[1] + column_) {}

  std::optional<SimpleEpilogue> match() && {
    const Instruction& store = body_.back();
    if (store.dtype != dtype_ || store.index != dense_) return {};
    if (!match_sum(strip_activation(argument(store, 0))) || anchors_ != 1) return {};
    return result_;
  }

 private:
  // Looks through casts that change no value.
  const Instruction& argument(const Instruction& of, int position) const {
    const Instruction& in = body_[of.arguments[position]];
    const bool is_exact = in.kind == Kind::cast && is_float(body_[in.arguments[0]].dtype) &&
                          (in.cast.soft || (in.dtype == DType::f32 && is_half(body_[in.arguments[0]].dtype)));
    return is_exact ? argument(in, 0) : in;
  }

  static bool is_map(const Instruction& in, Fn fn) { return in.kind == Kind::map && in.fn == fn; }

  const Instruction& strip_activation(const Instruction& top) {
    for (const Fn fn : {Fn::relu, Fn::gelu, Fn::gelu_tanh, Fn::silu, Fn::hard_swish, Fn::sigmoid, Fn::tanh}) {
      if (!is_map(top, fn)) continue;
      result_.activation = fn;
      return argument(top, 0);
    }
    if (!is_map(top, Fn::min) || argument(top, 1).kind != Kind::literal) return top;
    const Instruction& inner = argument(top, 0);
    const double high = argument(top, 1).value.real();
    if (is_map(inner, Fn::relu)) {
      result_.clamp = {0, high};
    } else if (is_map(inner, Fn::max) && argument(inner, 1).kind == Kind::literal) {
      result_.clamp = {argument(inner, 1).value.real(), high};
    }
    return result_.clamp ? argument(inner, 0) : top;
  }

  bool match_sum(const Instruction& in) {
    if (in.kind == Kind::anchor) return ++anchors_ == 1;
    if (is_map(in, Fn::add)) return match_sum(argument(in, 0)) && match_sum(argument(in, 1));
    if (in.kind != Kind::load || !in.guards.empty()) return false;
    if (!result_.bias && in.index == column_ && (in.dtype == dtype_ || in.dtype == DType::f32)) {
      result_.bias = in.buffer;
      return true;
    }
    if (result_.residual || in.index != dense_ || in.dtype != dtype_) return false;
    result_.residual = in.buffer;
    return true;
  }

  const std::vector<Instruction>& body_;
  DType dtype_;
  Index column_;
  Index dense_;
  int anchors_ = 0;
  SimpleEpilogue result_;
};

}  // namespace

std::optional<SimpleEpilogue> as_simple_epilogue(const Group& group) {
  if (!group.anchor || group.kernel.body.empty() || group.outputs.size() != 1) return {};
  return EpilogueMatcher(group).match();
}

}  // namespace cutaway
