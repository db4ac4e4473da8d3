#include "analysis/debug/reduce.h"

#include <algorithm>
#include <cstdio>

#include "analysis/debug/tensor_files.h"
#include "analysis/debug/walk.h"
#include "base/codes.h"
#include "base/log.h"
#include "engine/inputs.h"
#include "io/npy.h"
#include "onnx/edit/graphs.h"
#include "onnx/edit/transforms.h"

namespace cutaway::debug {
namespace {

using Names = std::vector<std::string>;

// The drafted model, with those of `available` that it takes.
Case with_inputs(const edit::Draft& draft, const NamedTensors& available) {
  Case result{draft.model()};
  for (const OnnxValue& input : result.model.source().syntax.graph.inputs) {
    const auto found = std::ranges::find(available, input.name, &NamedTensors::value_type::first);
    if (found != available.end()) result.inputs.push_back(*found);
  }
  return result;
}

// With numbers for sizes, arithmetic on shapes is constant, and is never cut through.
Case with_fixed_sizes(const Case& whole) {
  NamedShapes shapes;
  for (const auto& [name, tensor] : whole.inputs) shapes.emplace_back(name, tensor.shape());
  edit::Draft draft(whole.model);
  edit::sort_nodes(draft);
  edit::fix_sizes(draft, shapes);
  return with_inputs(draft, whole.inputs);
}

NamedTensors right_values(const Case& whole, const Names& tensors) {
  if (tensors.empty()) return {};
  edit::Draft draft(whole.model);
  edit::extract(draft, {}, tensors);
  const Case part = with_inputs(draft, whole.inputs);
  const Graph graph = import_for(part);
  Calculator calculator;
  NamedTensors values;
  for (const Lanes& lanes : Walk(graph, part.tensors(), {calculator}).finish()) {
    const Output& output = graph.outputs()[values.size()];
    values.emplace_back(output.tensor, lanes.right.converted(output.value.dtype()));
  }
  return values;
}

// A case, seen as the nodes that depend on its inputs. The others go when nothing needs them.
class Cutter {
 public:
  explicit Cutter(Case whole) : whole_(std::move(whole)), analysis_(edit::Draft(whole_.model).analyse()) {
    for (const OnnxNode& node : graph().nodes) {
      const auto varies = [&](const std::string& name) { return !name.empty() && !analysis_.constants.contains(name); };
      if (std::ranges::any_of(node.outputs, varies)) nodes_.push_back(&node);
    }
  }

  const Case& whole() const { return whole_; }
  size_t size() const { return nodes_.size(); }

  // Throws where no model can be made of the rest.
  Case without(size_t first, size_t end) const {
    edit::Names read_by_kept;
    edit::Names read_by_others;
    for (const OnnxValue& output : graph().outputs) read_by_others.insert(output.name);
    const auto is_kept = [&](size_t node) { return node < first || node >= end; };
    for (size_t node = 0; node < size(); ++node) {
      edit::Names& read = is_kept(node) ? read_by_kept : read_by_others;
      read.insert(nodes_[node]->inputs.begin(), nodes_[node]->inputs.end());
      read.insert(nodes_[node]->captures.begin(), nodes_[node]->captures.end());
    }
    Names inputs;
    Names outputs;
    for (size_t node = 0; node < size(); ++node) {
      for (const std::string& name : nodes_[node]->outputs) {
        if (name.empty()) continue;
        if (!is_kept(node) && read_by_kept.contains(name)) inputs.push_back(name);
        if (is_kept(node) && !read_by_kept.contains(name) && read_by_others.contains(name)) outputs.push_back(name);
      }
    }
    if (outputs.empty()) throw Error(codes::invalid_model, "no output is left");

    edit::Draft draft(whole_.model);
    for (const std::string& name : outputs) {
      // What follows a faulty or an unknown operator has no type, yet an output needs one.
      if (analysis_.types.contains(name) || edit::find_named(draft.graph().value_info(), name)) continue;
      onnx::ValueInfoProto& guess = *draft.graph().add_value_info();
      guess.set_name(name);
      guess.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
    }
    edit::extract(draft, inputs, outputs);
    NamedTensors available = right_values(whole_, inputs);
    available.insert(available.end(), whole_.inputs.begin(), whole_.inputs.end());
    return with_inputs(draft, available);
  }

 private:
  const OnnxGraph& graph() const { return whole_.model.source().syntax.graph; }

  Case whole_;
  Imported analysis_;
  std::vector<const OnnxNode*> nodes_;
};

std::string with_path(std::string command, const std::string& placeholder, const std::string& argument) {
  for (size_t at = command.find(placeholder); at != std::string::npos;
       at = command.find(placeholder, at + argument.size())) {
    command.replace(at, placeholder.size(), argument);
  }
  return command;
}

}  // namespace

std::vector<Tensor> Case::tensors() const {
  std::vector<Tensor> values;
  for (const auto& [name, tensor] : inputs) values.push_back(tensor);
  return values;
}

void Case::save(const std::string& folder) const {
  make_folder(folder);
  edit::save_model(model, folder + "/model.onnx");
  const auto path_of = [&](size_t input) { return formatted("{}/input_{}.npy", folder, input); };
  for (size_t input = 0; input < inputs.size(); ++input) write_npy(path_of(input), inputs[input].second);
  for (size_t stale = inputs.size(); std::remove(path_of(stale).c_str()) == 0;) ++stale;
}

Case open_case(const Model& model, const InputFiles& files, const NamedShapes& shapes, Diagnostics& notes) {
  const Imported imported = import_model(model, {.keep_types = true});
  std::vector<TensorInfo> inputs;
  Graph bare;
  for (const TensorFacts& input : model.facts().inputs) {
    const auto type = imported.types.find(input.name);
    const bool is_open = type == imported.types.end();
    inputs.push_back({input.name, is_open ? Type() : type->second, is_open});
    bare.add_input(input.name, inputs.back().type);
  }
  NamedTensors given = read_inputs(files, inputs, shapes, notes);
  if (files.empty()) {
    const std::vector<Ints> sizes = plan_sizes(inputs, shapes).shapes;
    for (const Tensor& tensor : plausible_inputs(imported.graph ? *imported.graph : bare, sizes, files.seed)) {
      given.emplace_back(inputs[given.size()].name, tensor);
    }
  }
  Case result = with_inputs(edit::Draft(model), given);
  if (result.inputs.size() == inputs.size()) return result;
  throw Error(codes::input_name, "the model takes {} inputs, but got {}", inputs.size(), result.inputs.size());
}

Graph import_for(const Case& given) {
  ImportOptions options;
  for (const auto& [name, tensor] : given.inputs) options.shapes.emplace_back(name, tensor.shape());
  for (;;) {
    Imported imported = import_model(given.model, options);
    if (has_errors(imported.diagnostics)) throw Error(std::move(imported.diagnostics));
    if (imported.graph) return std::move(*imported.graph);
    const size_t before = options.values.size();
    for (const auto& [name, tensor] : given.inputs) {
      const bool is_new = std::ranges::count(options.values, name, &NamedTensor::name) == 0;
      if (is_new && std::ranges::count(imported.deferral->decisive_inputs, name) > 0)
        options.values.push_back({name, tensor});
    }
    if (options.values.size() == before) throw Error(codes::input_name, "{}", imported.deferral->reason);
  }
}

Case reduce(Case whole, const Failure& failure, const std::function<void(const Progress&)>& progress) {
  const std::string wanted = failure(whole);
  if (wanted.empty()) {
    throw Error(codes::nothing_fails,
                "the model does not fail with these inputs and options, so there is nothing to reduce")
        .help("give the inputs that make it fail; with --check, the command must exit with a status other than 0");
  }
  std::optional<Cutter> best(std::move(whole));
  const auto attempt = [&](const std::function<Case()>& make) {
    if (progress) progress({"reducing"});
    std::optional<Case> candidate;
    try {
      candidate = make();
    } catch (const Error& error) {
      if (error.blame() != Blame::input) throw;
      return false;
    }
    if (failure(*candidate) != wanted) return false;
    best.emplace(std::move(*candidate));
    log_detail("it still fails with {} nodes", best->size());
    return true;
  };
  attempt([&] { return with_fixed_sizes(best->whole()); });

  // Runs of nodes, from the last back, of halving length. Single ones are tried until none can go.
  for (size_t length = divide_up(best->size(), 2); length > 0;) {
    const size_t before = best->size();
    for (size_t end = before; end > 0;) {
      const size_t first = end - std::min(end, length);
      attempt([&] { return best->without(first, end); });
      end = std::min(first, best->size());
    }
    length = length > 1 ? divide_up(std::min(length, best->size()), 2) : best->size() < before ? 1 : 0;
  }
  return best->whole();
}

Failure failure_of_command(const std::string& command, const std::function<void(const Progress&)>& progress) {
  const std::string whole = command.find("{model}") == std::string::npos ? command + " {model}" : command;
  const std::string script = with_path(with_path(whole, "{model}", "\"$1\""), "{inputs}", "\"$2\"");
  return [script, command, progress](const Case& given) -> std::string {
    const TemporaryFolder folder;
    given.save(folder / "case");
    Process process({"sh", "-c", script, "check", folder / "case/model.onnx", folder / "case"}, {});
    std::optional<Process::Ending> ending;
    while (!(ending = process.wait(0.2))) {
      if (progress) progress({"reducing"});
    }
    if (ending->status == 126 || ending->status == 127) {
      throw Error(codes::usage, "the shell cannot run `{}`", command)
          .help("try the command by hand on the whole model");
    }
    return ending->status == 0 && ending->signal == 0 ? "" : to_string(*ending);
  };
}

}  // namespace cutaway::debug
