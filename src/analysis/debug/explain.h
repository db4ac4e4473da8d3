#pragma once

#include <map>

#include "analysis/debug/examination.h"
#include "ir/graph.h"

namespace cutaway::debug {

// An imported graph's tensors by name, those of subgraphs too.
using NamedValues = std::map<std::string, Value>;
NamedValues values_by_name(const Graph& graph);

std::optional<SourceNode> producer_of(Value value);

// The tensors of the model that the node behind `value` reads, weights included.
Values named_operands(Value value, const NamedValues& values);

// Fills in `first_bad`: what went wrong with that tensor, and which constant or node upstream is behind it. If no
// tensor is bad but an output has NaNs, as the right values do, it names the node that makes the first.
// `half` is the type that weights were rounded to, if any.
void explain(Examination& examination, const std::string& first_bad, const NamedValues& values,
             std::optional<DType> half);

}  // namespace cutaway::debug
