#include "passes/match.h"
#include "passes/rules.h"

namespace cutaway::passes {
namespace {

// conv(pad(x, 0))  =>  conv(x), padded. A pool ignores its own padding, so there the fill must be neutral.
Outcome fold_pad_into_window(Rewriter& rewriter, Value root) {
  const auto* conv = root.as<Conv>();
  const auto* pool = root.as<Pool>();
  if (!conv && !pool) return Outcome::no_match;
  // A padded input of the model is transposed after its padding.
  const auto* moved = root.operand(0).as<Transpose>();
  const Value padded = moved ? root.operand(0).operand(0) : root.operand(0);
  if (!padded.as<Pad>()) return Outcome::no_match;
  const Ints order = moved ? moved->permutation : identity_permutation(padded.rank());
  const Shape before = permuted(padded.as<Pad>()->before, order);
  const Shape after = permuted(padded.as<Pad>()->after, order);
  if (before.front() + after.front() + before.back() + after.back() != 0) {
    return rewriter.missed("the padding is not only on spatial axes");
  }
  const double neutral = pool ? neutral_element(pool->reduction, root.dtype()).real() : 0.0;
  if (!is_number(padded.operand(1), neutral)) return rewriter.missed("the padding is not filled with {}", neutral);

  Window window = conv ? conv->window : pool->window;
  for (int axis = 0; axis < window.rank(); ++axis) {
    window.pad_before[axis] = window.pad_before[axis] + before[axis + 1];
    window.pad_after[axis] = window.pad_after[axis] + after[axis + 1];
    if (pool && !provably_less(max(window.pad_before[axis], window.pad_after[axis]), pool->taps[axis])) {
      return rewriter.missed("a window could lie wholly in the padding");
    }
  }
  Values operands = root.node().operands();
  operands[0] = transpose(padded.operand(0), order);
  const Op op = conv ? Op(Conv{window, conv->groups}) : Op(Pool{pool->reduction, pool->taps, window});
  return rewriter.replace(root, root.graph().emit(op, operands));
}

constexpr Rule kRules[] = {{"fold_pad", fold_pad_into_window}};

}  // namespace

Rules fold_pads() { return kRules; }

}  // namespace cutaway::passes
