#include "ops/dynamic.h"

#include "base/codes.h"

namespace cutaway {
namespace {

void require_single(const Operands& in, int position, DType dtype, std::string_view what) {
  if (in[position].dtype == dtype && !provably_differ(in[position].count(), 1)) return;
  throw Error(in[position].dtype == dtype ? codes::shape_mismatch : codes::type_mismatch,
              "{} must be a single {}, but is {}", what, long_name(dtype), in[position])
      .label(in.label(position));
}

void visit_results(Fields& f, Types& results) {
  for (Type& type : results) f("result", type);
}

}  // namespace

Type NonMaxSuppression::infer(const Operands& in) const {
  in.require_count(5, 5);
  in.require_rank(0, 3, 3);
  in.require_rank(1, 3, 3);
  if (provably_differ(in[0].dim(2), 4) || provably_differ(in[0].dim(0), in[1].dim(0)) ||
      provably_differ(in[0].dim(1), in[1].dim(2))) {
    throw Error(codes::shape_mismatch, "the boxes {} and the scores {} do not belong together", in[0], in[1])
        .label(in.label(0, "must be [batch, boxes, 4]"))
        .label(in.label(1, "must be [batch, classes, boxes]"));
  }
  return {DType::i64, {count, 3}};
}

void If::fields(Fields& f) {
  f("then", then_branch);
  f("else", else_branch);
  visit_results(f, results);
}

Types If::infer(const Operands& in) const {
  require_single(in, 0, DType::boolean, "the condition");
  return results;
}

void Loop::fields(Fields& f) {
  f("body", body);
  f("carried", carried);
  visit_results(f, results);
}

Types Loop::infer(const Operands& in) const {
  in.require_count(2 + carried, kAnyNumber);
  require_single(in, 0, DType::i64, "the trip count");
  require_single(in, 1, DType::boolean, "the condition");
  return results;
}

void HostCall::fields(Fields& f) {
  f("", title);
  visit_results(f, results);
}

}  // namespace cutaway
