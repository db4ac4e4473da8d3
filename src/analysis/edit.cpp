#include "analysis/edit.h"

#include <algorithm>
#include <map>

#include "analysis/equivalence.h"
#include "analysis/fix_for.h"
#include "base/codes.h"
#include "engine/names.h"
#include "onnx/edit/transforms.h"

namespace cutaway {
namespace {

constexpr double kTolerance = 1e-4;
constexpr double kHalfTolerance = 2e-2;

std::set<std::string> nodes_matching(const Model& model, const std::vector<std::string>& patterns) {
  std::vector<std::string> names;
  for (const OnnxNode& node : model.source().syntax.graph.nodes) names.push_back(node.display_name());
  std::set<std::string> chosen;
  for (const size_t position : select_names(names, patterns, "node")) chosen.insert(names[position]);
  return chosen;
}

// The nodes from the squares to the division, in each norm that is spelt out. In fp16, squares overflow from 256.
std::set<std::string> nodes_of_norms(const Model& model) {
  std::multimap<std::string, const OnnxNode*> readers;
  for (const OnnxNode& node : model.source().syntax.graph.nodes) {
    for (const std::string& input : node.inputs) readers.emplace(input, &node);
  }
  const auto next = [&](const OnnxNode* node) -> const OnnxNode* {
    const bool has_one_reader = node->outputs.size() == 1 && readers.count(node->outputs[0]) == 1;
    return has_one_reader ? readers.find(node->outputs[0])->second : nullptr;
  };
  std::set<std::string> names;
  for (const OnnxNode& first : model.source().syntax.graph.nodes) {
    const bool squares = first.op_type == "Pow" ||
                         (first.op_type == "Mul" && first.inputs.size() == 2 && first.inputs[0] == first.inputs[1]);
    const OnnxNode* node = squares ? next(&first) : nullptr;
    if (!node || node->op_type != "ReduceMean") continue;
    names.insert(first.display_name());
    for (const std::string_view op : {"ReduceMean", "Add", "Sqrt", "Reciprocal", "Div", "Mul"}) {
      if (!node || node->op_type != op) continue;
      names.insert(node->display_name());
      node = next(node);
    }
  }
  return names;
}

void halve(edit::Draft& draft, const std::vector<std::string>& kept_patterns) {
  const Model model = draft.model();
  std::set<std::string> kept = nodes_of_norms(model);
  kept.merge(nodes_matching(model, kept_patterns));
  edit::convert_to_fp16(draft, kept);
}

void apply(edit::Draft& draft, const EditRequest& request) {
  if (request.sort) edit::sort_nodes(draft);
  if (!request.extract_from.empty() || !request.extract_to.empty()) {
    edit::extract(draft, request.extract_from, request.extract_to);
  }
  if (!request.add_outputs.empty()) edit::add_outputs(draft, request.add_outputs);
  edit::remove_outputs(draft, request.remove_outputs);
  if (!request.dynamic_batch.empty()) edit::make_batch_dynamic(draft, request.dynamic_batch);
  if (!request.shapes.empty()) edit::fix_sizes(draft, request.shapes);
  if (request.opset) edit::change_opset(draft, *request.opset);
  if (!request.fix_for.empty()) fix_for(draft, options_for_target(request.fix_for));
  if (request.fold) edit::fold_constants(draft);
  if (request.fp16) halve(draft, request.keep_fp32);
  if (request.prune) edit::prune(draft);
}

Diagnostics errors_in(const Model& model) {
  Diagnostics errors = import_model(model).diagnostics;
  std::erase_if(errors, [](const Diagnostic& found) { return found.severity != Severity::error; });
  return errors;
}

// A broken model may be edited, but an edit may not add to its faults.
void require_no_new_fault(const Diagnostics& before, Diagnostics after) {
  std::erase_if(after, [&](const Diagnostic& fault) {
    return std::ranges::any_of(before, [&](const Diagnostic& known) { return known.code.name == fault.code.name; });
  });
  if (after.empty()) return;
  after[0].notes.emplace_back("this fault would be in the edited model, so the edit was not made");
  throw Error(after);
}

Diagnostic unverified(const std::string& reason) {
  return {.severity = Severity::warning,
          .code = codes::not_verified,
          .message = "the edit could not be verified",
          .notes = {reason},
          .help = {"compare the two models' answers on inputs of your own"}};
}

std::string_view remedy_for(const EditRequest& request) {
  if (request.fp16) return "`cutaway debug --simulate fp16` finds the nodes to name in --fp32-node";
  if (request.dynamic_batch.empty()) return "make the edits one at a time, to find the one at fault";
  return "if axis 0 of an input is not the batch, or the model mixes a batch's items, export it again with a dynamic "
         "batch";
}

void require_close(const Deviation& deviation, const EditRequest& request) {
  const double tolerance = request.tolerance.value_or(request.fp16 ? kHalfTolerance : kTolerance);
  if (deviation.error <= tolerance) return;
  throw Error(codes::answers_differ, "the edit would change the output `{}`, so it was not made", deviation.output)
      .note("{}", deviation.remark.empty()
                      ? formatted("its relative error is {:.3g}, and {:.3g} is allowed", deviation.error, tolerance)
                      : deviation.remark)
      .help("{}", remedy_for(request))
      .help("to accept the difference, give --tolerance or --no-verify");
}

}  // namespace

Edited edit_model(const Model& model, const EditRequest& request) {
  edit::Draft draft(model);
  apply(draft, request);
  Edited edited{.model = draft.model(), .changes = draft.changes};
  const Diagnostics faults = errors_in(model);
  require_no_new_fault(faults, errors_in(edited.model));
  if (!request.fix_for.empty()) edited.diagnostics = objections(edited.model, options_for_target(request.fix_for));
  if (!request.verify) return edited;

  const Equivalence equivalence = compare_answers(model, edited.model, request.dynamic_batch);
  if (!equivalence.worst) {
    edited.diagnostics.push_back(unverified(equivalence.obstacle));
    return edited;
  }
  require_close(*equivalence.worst, request);
  edited.error = equivalence.worst->error;
  return edited;
}

std::vector<std::string> summary_of(const Edited& edited) {
  std::vector<std::string> lines = edited.changes;
  if (lines.empty()) lines.emplace_back("nothing was changed");
  if (edited.error == 0) lines.emplace_back("verified: the answers are identical");
  if (edited.error > 0) lines.push_back(formatted("verified: the relative error is {:.1e}", *edited.error));
  return lines;
}

}  // namespace cutaway
