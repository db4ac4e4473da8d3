#pragma once

#include "ir/op.h"

// Operators that are worth a kernel of their own. expand() defines each, and is what runs where a back end has none.
// All of them compute in at least f32. A scale, bias or mask may have another float type than the data.
namespace cutaway {

struct Softmax {
  static constexpr std::string_view name = "softmax";
  int axis;
  bool log = false;

  void fields(Fields& f) const {
    f("axis", axis);
    if (log) f("", "log");
  }
  Type infer(const Operands& in) const;
  Value expand(const Values& in) const;
};

// layer_norm(x, scale, bias), over the axes from `axis` on. Scale and bias broadcast to x.
struct LayerNorm {
  static constexpr std::string_view name = "layer_norm";
  int axis;
  double epsilon;

  void fields(Fields& f) const {
    f("axis", axis);
    f("epsilon", epsilon);
  }
  Type infer(const Operands& in) const;
  Value expand(const Values& in) const;
};

// rms_norm(x, scale), over the axes from `axis` on.
struct RmsNorm {
  static constexpr std::string_view name = "rms_norm";
  int axis;
  double epsilon;

  void fields(Fields& f) const {
    f("axis", axis);
    f("epsilon", epsilon);
  }
  Type infer(const Operands& in) const;
  Value expand(const Values& in) const;
};

// group_norm(x, scale, bias), for a channels-last x, with one scale and bias for each channel.
// With as many groups as channels it is instance normalisation.
struct GroupNorm {
  static constexpr std::string_view name = "group_norm";
  Size groups;
  double epsilon;

  void fields(Fields& f) {
    f("groups", groups);
    f("epsilon", epsilon);
  }
  Type infer(const Operands& in) const;
  Value expand(const Values& in) const;
};

// attention(q, k, v[, mask]) = softmax(q k' * scale + mask) v, in the layout that the projections leave:
//   q [batch, queries, heads, depth]   k [batch, keys, key heads, depth]   v [batch, keys, key heads, value depth]
//   mask: floats that broadcast to [batch, heads, queries, keys]           result [batch, queries, heads, value depth]
// Each key head serves heads / key heads consecutive heads.
struct Attention {
  static constexpr std::string_view name = "attention";
  double scale;
  bool causal = false;            // Query i sees keys 0 to i.
  bool zero_masked_rows = false;  // A query whose every score is -infinity gives zeros, not NaN.

  void fields(Fields& f) const {
    f("scale", scale);
    if (causal) f("", "causal");
    if (zero_masked_rows) f("", "zero_masked_rows");
  }
  static Type infer(const Operands& in);
  Value expand(const Values& in) const;
};

}  // namespace cutaway
