#include "kernel/group.h"

// The forms of group.h that libraries and hand-written kernels recognise.
namespace cutaway {
namespace {

using Kind = Instruction::Kind;

class Matcher {
 protected:
  explicit Matcher(const Kernel& kernel) : body_(kernel.body) {}

  // Looks through casts that change no value.
  const Instruction& argument(const Instruction& of, int position) const {
    const Instruction& in = body_[of.arguments[position]];
    const bool is_exact = in.kind == Kind::cast && is_float(body_[in.arguments[0]].dtype) &&
                          (in.cast.soft || (in.dtype == DType::f32 && is_half(body_[in.arguments[0]].dtype)));
    return is_exact ? argument(in, 0) : in;
  }

  static bool is_map(const Instruction& in, Fn fn) { return in.kind == Kind::map && in.fn == fn; }

  const std::vector<Instruction>& body_;
};

// Takes an epilogue apart, from its store back to the anchor.
class EpilogueMatcher : Matcher {
 public:
  explicit EpilogueMatcher(const Group& group)
      : Matcher(group.kernel),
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

  DType dtype_;
  Index column_;
  Index dense_;
  int anchors_ = 0;
  SimpleEpilogue result_;
};

// x * rsqrt(mean(x * x) + epsilon), where x is a load, or a load less its mean.
class NormMatcher : Matcher {
 public:
  explicit NormMatcher(const Kernel& kernel)
      : Matcher(kernel),
        length_(kernel.extents[1]),
        dense_(Index::axis(0, kernel.extents[0]) * length_ + Index::axis(1, length_)) {}

  std::optional<RowNorm> match() const {
    const Instruction& scaled = argument(body_.back(), 0);
    if (body_.back().index != dense_ || !is_map(scaled, Fn::mul) || !is_map(argument(scaled, 1), Fn::rsqrt)) return {};
    const Instruction& x = argument(scaled, 0);
    const Instruction& padded = argument(argument(scaled, 1), 0);
    if (!is_map(padded, Fn::add) || !is_mean(argument(padded, 0)) || argument(padded, 1).kind != Kind::literal)
      return {};
    const Instruction& square = argument(argument(padded, 0), 0);
    if (!is_map(square, Fn::mul) || &argument(square, 0) != &x || &argument(square, 1) != &x) return {};

    const bool centred =
        is_map(x, Fn::sub) && is_mean(argument(x, 1)) && &argument(argument(x, 1), 0) == &argument(x, 0);
    const Instruction& load = centred ? argument(x, 0) : x;
    if (load.kind != Kind::load || load.index != dense_ || !load.guards.empty()) return {};
    return RowNorm{length_, argument(padded, 1).value.real(), centred};
  }

 private:
  static bool is_mean(const Instruction& in) { return in.kind == Kind::reduce && in.reduction == Reduction::mean; }

  int64_t length_;
  Index dense_;
};

}  // namespace

std::optional<SimpleEpilogue> as_simple_epilogue(const Group& group) {
  if (!group.anchor || group.kernel.body.empty() || group.outputs.size() != 1) return {};
  return EpilogueMatcher(group).match();
}

std::optional<RowNorm> as_row_norm(const Group& group) {
  if (group.anchor || group.inputs.size() != 1 || group.outputs.size() != 1 || group.kernel.extents.size() != 2 ||
      group.kernel.parallel_axes != 1) {
    return {};
  }
  return NormMatcher(group.kernel).match();
}

}  // namespace cutaway
