#include "passes/graph_copy.h"

namespace cutaway::passes {

Values GraphCopy::operands_of(const Node& old) const {
  Values operands;
  for (const Value operand : old.operands()) operands.push_back((*this)[operand]);
  return operands;
}

void GraphCopy::set(const Node& old, Values results) {
  for (const Alias& alias : old.aliases()) fresh_.add_alias(results[alias.result], alias.tensor, alias.views);
  copies_[old.id()] = std::move(results);
}

Values GraphCopy::emit(const Node& old, const Op& op, Values operands) {
  fresh_.set_current_origins(old.origins());
  return fresh_.add(op, std::move(operands)).results();
}

Graph GraphCopy::finish() && {
  for (size_t i = fresh_.outputs().size(); i < old_.outputs().size(); ++i) {
    fresh_.add_output(old_.outputs()[i].tensor, (*this)[old_.outputs()[i].value]);
  }
  return std::move(fresh_);
}

}  // namespace cutaway::passes
