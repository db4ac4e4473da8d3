#include "analysis/check.h"

#include <algorithm>

#include "base/codes.h"
#include "base/lists.h"
#include "onnx/schema.h"
#include "tensorrt/rules/parser.h"

namespace cutaway {
namespace {

using tensorrt::Network;
using tensorrt::Version;

Imported import_for_check(const Model& model, const NamedShapes& shapes) {
  return import_model(model, {.purpose = Purpose::check, .shapes = shapes, .keep_types = true});
}

// Faults of order and naming are found before any type is known.
void label_operands(const Network& network, Diagnostics& diagnostics) {
  const std::vector<OnnxNode>& nodes = network.model().graph.nodes;
  for (Diagnostic& fault : diagnostics) {
    if (!fault.node || !fault.labels.empty() || fault.node->index >= std::ssize(nodes)) continue;
    const OnnxNode& node = nodes[fault.node->index];
    if (node.display_name() == fault.node->name) fault.labels = tensorrt::Site{network, node}.labels();
  }
}

// Points at `cutaway edit` where it has a remedy: the operator's own definition, or the folding of a computed constant.
Diagnostics with_fixes(Diagnostics findings, const Network& network, const tensorrt::Target& target) {
  const Opsets& opsets = network.model().opsets;
  const auto is_unfolded = [&](const Label& label) {
    return !label.message.empty() && network.is_foldable(label.tensor) && !network.is_stored(label.tensor);
  };
  for (Diagnostic& finding : findings) {
    if (finding.severity != Severity::error || !finding.node || !opsets.contains("")) continue;
    const Schema* schema = find_schema("", finding.node->op_type, opsets.at(""));
    const bool expands = finding.code.name == codes::tensorrt_operator.name && schema && schema->has_body;
    if (!expands && std::ranges::none_of(finding.labels, is_unfolded)) continue;
    finding.help.push_back(formatted("or try `cutaway edit MODEL --fix-for tensorrt:{} -o OUT`", target.release));
  }
  return findings;
}

// As trtexec does, takes a batch of 1 for each input that is dynamic in nothing else.
NamedShapes with_assumed_batch(const Network& network, NamedShapes shapes, Diagnostics& diagnostics) {
  for (const OnnxValue& input : network.model().graph.inputs) {
    const Type* type = network.is_input(input.name) ? network.type(input.name) : nullptr;
    if (!type || is_static(type->shape) || !is_static({type->shape.begin() + 1, type->shape.end()})) continue;
    Shape shape = type->shape;
    shape[0] = 1;
    shapes.emplace_back(input.name, to_ints(shape));
    diagnostics.push_back(
        {.severity = Severity::note,
         .code = codes::assumed_size,
         .message = formatted("DLA needs static shapes, so `{}` is taken to be {}", input.name, shape),
         .help = {formatted("choose another batch with `--shapes {}:{}`", input.name, joined(shape, "x"))}});
  }
  return shapes;
}

std::optional<tensorrt::Dla> dla_of(const CheckOptions& options, Diagnostics& diagnostics) {
  // Without a target, the release in the newest JetPack that both supports the chip and has been studied.
  const Version usual = *options.dla == tensorrt::Chip::orin ? Version{10, 3} : Version{8, 5};
  const Version version = options.target ? options.target->release : usual;
  if (version <= Version{10, 7} || version >= Version{11, 4}) return tensorrt::Dla{*options.dla, version};
  diagnostics.push_back({.code = codes::dla_unavailable,
                         .message = formatted("{} cannot use DLA", options.target->name),
                         .help = {"use TensorRT 10.7 or earlier, or JetPack 7.2.2 on an AGX Orin"}});
  return {};
}

void add_dla_verdict(const Model& model, const Network& symbolic, const CheckOptions& options, Checked& checked) {
  const std::optional<tensorrt::Dla> dla = dla_of(options, checked.diagnostics);
  if (!dla) return;
  const Imported imported = import_for_check(model, with_assumed_batch(symbolic, options.shapes, checked.diagnostics));
  if (has_errors(imported.diagnostics)) {
    checked.diagnostics.push_back({.code = codes::dla_unavailable,
                                   .message = "DLA needs static shapes, and the model does not work with a batch of 1",
                                   .help = {"give the sizes with --shapes"}});
    return;
  }
  const Network network(model, imported);
  checked.dla = tensorrt::dla_verdict(network, *dla);
  for (const auto& [node, device, breach] : checked.dla->placements) {
    if (device != tensorrt::Device::gpu) continue;
    Diagnostic& warning = checked.diagnostics.emplace_back(tensorrt::Site{network, *node}.diagnostic(
        Severity::warning, codes::dla_fallback,
        formatted("{} falls back to the GPU: {}", node->op_type, breach.reason)));
    warning.help.push_back(breach.remedy.empty() ? "let it run there, with trtexec's --allowGPUFallback"
                                                 : breach.remedy);
    if (node->op_type == "GlobalAveragePool") {
      warning.help.push_back(formatted("or try `cutaway edit MODEL --fix-for dla:{} -o OUT`",
                                       dla->chip == tensorrt::Chip::orin ? "orin" : "xavier"));
    }
  }
}

}  // namespace

Checked check_model(const Model& model, const CheckOptions& options) {
  return check_model(model, import_for_check(model, options.shapes), options);
}

Checked check_model(const Model& model, const Imported& imported, const CheckOptions& options) {
  const Network network(model, imported);
  Checked checked{imported.diagnostics};
  label_operands(network, checked.diagnostics);
  if (imported.graph) append(checked.diagnostics, rigid_axes(model, *imported.graph));
  append(checked.diagnostics, fp16_hazards(network));
  append(checked.diagnostics, stale_annotations(network));
  if (options.target) {
    append(checked.diagnostics,
           with_fixes(tensorrt::parser_verdict(network, *options.target), network, *options.target));
  }
  if (options.dla && !has_errors(imported.diagnostics)) add_dla_verdict(model, network, options, checked);
  return checked;
}

}  // namespace cutaway
