#include "ir/op.h"

#include "base/codes.h"

namespace cutaway {
namespace {

class PrintFields final : public Fields {
 public:
  void operator()(std::string_view name, Size& size) override { text(name, to_string(size)); }
  void operator()(std::string_view name, Shape& sizes) override { text(name, to_string(sizes)); }
  void operator()(std::string_view name, Type& type) override { text(name, to_string(type)); }
  void operator()(std::string_view name, std::shared_ptr<const Graph>& /*graph*/) override { text(name, "{...}"); }
  void text(std::string_view name, const std::string& value) override {
    parts.push_back(name.empty() ? value : formatted("{}={}", name, value));
  }

  std::vector<std::string> parts;
};

class SubstituteFields final : public Fields {
 public:
  explicit SubstituteFields(const Bindings& bindings) : bindings_(bindings) {}
  void operator()(std::string_view /*name*/, Size& size) override { size = size.substituted(bindings_); }
  void operator()(std::string_view /*name*/, Shape& sizes) override { sizes = substituted(sizes, bindings_); }
  void operator()(std::string_view name, Type& type) override { (*this)(name, type.shape); }
  void operator()(std::string_view /*name*/, std::shared_ptr<const Graph>& /*graph*/) override {}
  void text(std::string_view /*name*/, const std::string& /*value*/) override {}

 private:
  const Bindings& bindings_;
};

std::string range_text(int least, int most) {
  if (least == most) return std::to_string(least);
  return most == kAnyNumber ? formatted("at least {}", least) : formatted("{} to {}", least, most);
}

}  // namespace

Label Operands::label(int position, std::string message) const {
  return {position, values_.at(position).name(), to_string((*this)[position]), std::move(message)};
}

void Operands::require_count(int least, int most) const {
  if (count() >= least && count() <= most) return;
  throw Error(codes::invalid_model, "expected {} operands, but got {}", range_text(least, most), count());
}

void Operands::require_rank(int position, int least, int most) const {
  const int rank = (*this)[position].rank();
  if (rank >= least && rank <= most) return;
  throw Error(codes::shape_mismatch, "expected an operand of rank {}, but got {}", range_text(least, most),
              (*this)[position])
      .label(label(position, formatted("has rank {}", rank)));
}

void Operands::require_axis(int position, int64_t axis) const {
  const int rank = (*this)[position].rank();
  if (axis >= 0 && axis < rank) return;
  throw Error(codes::invalid_attribute, "{} has no axis {}", (*this)[position], axis)
      .label(label(position, formatted("has rank {}", rank)));
}

void Operands::require_same_dtype(int a, int b) const {
  const std::string_view first = long_name((*this)[a].dtype);
  const std::string_view second = long_name((*this)[b].dtype);
  if (first == second) return;
  throw Error(codes::type_mismatch, "operands must have one element type, but are {} and {}", first, second)
      .label(label(a, formatted("is {}", first)))
      .label(label(b, formatted("is {}", second)))
      .help("insert a Cast, so that both are {} or both are {}", first, second);
}

void Operands::require_integer(int position) const {
  if (is_integer((*this)[position].dtype)) return;
  throw Error(codes::type_mismatch, "expected integers, but got {}", long_name((*this)[position].dtype))
      .label(label(position))
      .help("insert a Cast to int64");
}

void Operands::require_broadcast(int from, const Shape& to) const {
  const std::optional<Shape> both = broadcast_shapes((*this)[from].shape, to);
  if (both && !provably_differ(Type{.shape = *both}, Type{.shape = to})) return;
  throw Error(codes::shape_mismatch, "cannot broadcast {} to {}", (*this)[from], to)
      .label(label(from))
      .note("counted from the last axis, each size must be equal to the target's, or 1");
}

Op Op::with_fields(Fields& change) const { return held_->with_fields(change); }

Op Op::substituted(const Bindings& bindings) const {
  SubstituteFields substitute(bindings);
  return with_fields(substitute);
}

std::string to_string(const Op& op) {
  PrintFields print;
  op.with_fields(print);
  return print.parts.empty() ? std::string(op.name()) : formatted("{}<{}>", op.name(), joined(print.parts, ", "));
}

}  // namespace cutaway
