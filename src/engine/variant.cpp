#include "engine/variant.h"

#include <algorithm>
#include <cstring>

#include "base/mapped_pages.h"
#include "engine/inputs.h"
#include "engine/names.h"
#include "passes/multiply_integers.h"
#include "passes/passes.h"

namespace cutaway {
namespace {

constexpr size_t kMostVariants = 16;

// A small model's file was read whole, and would stay in memory beside all that is made from it.
void set_constants_aside(const Graph& graph) {
  for (const Node* node : graph.nodes()) {
    if (const auto* constant = node->op().as<Constant>()) set_aside(constant->tensor.data(), constant->tensor.bytes());
  }
}

std::shared_ptr<const Graph> optimised(Graph graph, const BuildOptions& options, Compiler& compiler) {
  const Stopwatch clock;
  compiler.journal().begin("optimising");
  Provenance& provenance = graph.provenance();
  provenance.keep_precision = select_nodes(provenance, options.fp32_nodes);
  provenance.rewrites_left = options.most_rewrites.value_or(-1);
  std::optional<OwnPages> own_pages;
  if (compiler.device().name() == "cpu") {
    own_pages.emplace();  // For the weights that the passes make, which are set aside once they are packed.
    set_constants_aside(graph);
    passes::multiply_integers(graph);
  }
  optimise(graph, options.precision);
  log_detail("optimised in {:.2f} s", clock.seconds());
  return std::make_shared<Graph>(std::move(graph));
}

std::vector<TensorInfo> inputs_of(const Graph& graph) {
  std::vector<TensorInfo> tensors;
  for (const Value input : graph.inputs()) tensors.push_back({input.as<Input>()->tensor, input.type()});
  return tensors;
}

std::vector<TensorInfo> outputs_of(const Graph& graph) {
  std::vector<TensorInfo> tensors;
  for (const Output& output : graph.outputs()) tensors.push_back({output.tensor, output.value.type()});
  return tensors;
}

}  // namespace

Variant::Variant(Graph graph, std::optional<Model> model, ImportOptions imported_with, const BuildOptions& options,
                 Compiler& compiler)
    : import_options(std::move(imported_with)),
      inputs(inputs_of(graph)),
      outputs(outputs_of(graph)),
      model_(std::move(model)),
      unoptimised_(model_ ? Graph() : specialise(graph, {})),
      program(optimised(std::move(graph), options, compiler), compiler.weights()) {}

Graph Variant::import_again(bool all_tensors) const {
  if (!model_) return specialise(unoptimised_, {});
  ImportOptions options = import_options;
  options.all_tensors_are_outputs = all_tensors;
  return import_model(*model_, options).graph.value();
}

void Variant::explain(Error& error, const Bindings& bindings) const {
  if (!model_ || error.blame() != Blame::input || bindings.entries().empty()) return;
  ImportOptions options = import_options;
  options.shapes.clear();
  for (const TensorInfo& input : inputs)
    options.shapes.emplace_back(input.name, to_ints(substituted(input.type.shape, bindings)));
  Diagnostics faults = import_model(*model_, options).diagnostics;
  std::erase_if(faults, [](const Diagnostic& fault) { return fault.severity != Severity::error; });
  if (!faults.empty()) error = Error(std::move(faults)).note("this is with {}", bindings);
}

const SourceGraph& Variant::source() const {
  std::call_once(source_flag_, [this] {
    if (model_) unoptimised_ = import_again(/*all_tensors=*/true);
    source_.emplace(unoptimised_);
  });
  return *source_;
}

Imported import_or_throw(const Model& model, const ImportOptions& options, Journal& journal) {
  const Stopwatch clock;
  journal.begin("importing");
  Imported imported = import_model(model, options);
  if (has_errors(imported.diagnostics)) throw Error(std::move(imported.diagnostics));
  ensure(imported.graph || imported.deferral, "the import gave neither a graph nor a reason");
  for (const Diagnostic& diagnostic : imported.diagnostics) journal.add(diagnostic, diagnostic.severity);
  log_detail("imported in {:.2f} s", clock.seconds());
  return imported;
}

std::vector<TensorInfo> tensors_of(const std::vector<Deferral::Port>& ports) {
  std::vector<TensorInfo> tensors;
  for (const Deferral::Port& port : ports) {
    tensors.push_back({port.name, {port.dtype, port.shape.value_or(Shape())}, /*rank_is_open=*/!port.shape});
  }
  return tensors;
}

DeferredVariants::DeferredVariants(Model model, const Deferral& deferral, const BuildOptions& options,
                                   Compiler& compiler)
    : model_(std::move(model)), inputs_(tensors_of(deferral.inputs)), options_(options), compiler_(compiler) {}

std::shared_ptr<const Variant> DeferredVariants::find_or_make(const std::vector<Ints>& shapes,
                                                              const std::function<Tensor(size_t)>& read) {
  ImportOptions import;
  for (size_t i = 0; i < shapes.size(); ++i) import.shapes.emplace_back(inputs_[i].name, shapes[i]);
  const auto is_as_given = [&](const NamedTensor& value) {
    const Tensor given = read(input_position(inputs_, value.name));
    return given.count() == 0 || std::memcmp(given.data(), value.tensor.data(), given.bytes()) == 0;
  };

  const std::scoped_lock lock(mutex_);
  const auto known = std::ranges::find_if(recent_, [&](const auto& variant) {
    return variant->import_options.shapes == import.shapes &&
           std::ranges::all_of(variant->import_options.values, is_as_given);
  });
  if (known != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, known);
    return recent_.front();
  }

  Imported imported = import_or_throw(model_, import, compiler_.journal());
  while (!imported.graph) {
    if (!read) return nullptr;
    const size_t before = import.values.size();
    for (const std::string& name : imported.deferral->decisive_inputs) {
      if (std::ranges::count(import.values, name, &NamedTensor::name) > 0) continue;
      import.values.push_back({name, duplicate(read(input_position(inputs_, name)))});
    }
    ensure(import.values.size() > before, "the import waits for what it has: {}", imported.deferral->reason);
    imported = import_or_throw(model_, import, compiler_.journal());
  }
  if (recent_.size() == kMostVariants) recent_.pop_back();
  return recent_.emplace_front(
      std::make_shared<Variant>(std::move(*imported.graph), model_, import, options_, compiler_));
}

}  // namespace cutaway
