#include "passes/passes.h"

#include "base/log.h"
#include "passes/fold_constants.h"
#include "passes/rules.h"

namespace cutaway {
namespace {

using namespace passes;

// Runs `own` with the rules that tidy up after any rewrite, until nothing changes.
void run_pass(Graph& graph, std::string_view name, std::initializer_list<Rules> own, Rules folding = fold_constants()) {
  // A broadcast sinks before its reader folds, so that constants stay small.
  std::vector<Rule> rules;
  for (const Rules tidy :
       {sink_broadcasts(), folding, simplify_movement(), simplify_arithmetic(), simplify_indexing()}) {
    rules.insert(rules.end(), tidy.begin(), tidy.end());
  }
  for (const Rules more : own) rules.insert(rules.end(), more.begin(), more.end());

  const Stopwatch stopwatch;
  Rewriter rewriter(graph);
  int rewrites = merge_duplicates(rewriter);
  for (int removed = 1; removed > 0; rewrites += removed) {
    const int fired = rewriter.run(rules);
    rewrites += fired;
    removed = (fired > 0 ? merge_duplicates(rewriter) : 0) + remove_dead_stages(rewriter);
  }
  verify(graph);
  log_detail("pass {}: {} rewrites in {:.1f} ms", name, rewrites, stopwatch.seconds() * 1000);
}

}  // namespace

void optimise(Graph& graph, Precision precision) {
  const FoldingScope folding(graph);
  run_pass(graph, "tidy", {});
  transform_subgraphs(graph, optimise, precision);  // After folding, so that they get what they capture as constants.
  run_pass(graph, "recognise", {recognise_activations(), recognise_norms(), recognise_attention()});
  run_pass(graph, "layout", {sink_transposes()});
  // A norm over channels has its usual form only now.
  run_pass(graph, "fold",
           {recognise_norms(), simplify_attention(), fold_scales(), fold_pads(), fold_flatten(), pool_first()});
  run_pass(graph, "merge", {settle_transposes(), multiply_patches(), merge_products()});
  run_pass(graph, "hoist", {hoist_slices()});
  run_pass(graph, "norms", {fold_norms_forward(), fold_scales()});

  if (precision != Precision::fp16 && precision != Precision::bf16) return;
  const Stopwatch stopwatch;
  narrow_to_half(graph, precision == Precision::fp16 ? DType::f16 : DType::bf16);
  verify(graph);
  log_detail("pass precision: {:.1f} ms", stopwatch.seconds() * 1000);
}

void simplify(Graph& graph) {
  const FoldingScope folding;  // What was folded before must not count as weights now.
  run_pass(graph, "simplify", {simplify_attention(), settle_transposes()}, fold_small_constants());
}

}  // namespace cutaway
