#pragma once

#include <span>

#include "base/precision.h"
#include "ir/rewriter.h"

// The passes, each in the file of its name. passes.cpp puts them in order.
namespace cutaway::passes {

using Rules = std::span<const Rule>;

Rules fold_constants();
Rules fold_small_constants();  // Copies no weights.
Rules simplify_arithmetic();
Rules simplify_movement();
Rules simplify_indexing();
Rules sink_broadcasts();

Rules recognise_activations();
Rules recognise_norms();
Rules recognise_attention();
Rules simplify_attention();

Rules sink_transposes();
Rules settle_transposes();  // Undoes some of what sink_transposes() does, so the two never run together.

Rules fold_scales();
Rules fold_norms_forward();
Rules fold_pads();
Rules fold_flatten();
Rules pool_first();
Rules multiply_patches();
Rules merge_products();
Rules hoist_slices();

// These walk the graph themselves, and return how many nodes they removed.
int merge_duplicates(Rewriter& rewriter);
int remove_dead_stages(Rewriter& rewriter);

void transform_subgraphs(Graph& graph, void (*transform)(Graph&, Precision), Precision precision);
void narrow_to_half(Graph& graph, DType half);

}  // namespace cutaway::passes
