#include <algorithm>

#include "analysis/debug/examine.h"
#include "analysis/debug/repair.h"
#include "analysis/engine_report.h"
#include "base/codes.h"
#include "cli/common_options.h"
#include "cli/debug_output.h"
#include "onnx/edit/draft.h"
#include "report/json.h"

namespace cutaway::cli {
namespace {

using namespace debug;

// What was asked for.
struct Request {
  explicit Request(const Arguments& given) : arguments(given), options(read_engine_options(given)) {
    const auto refuse = [&](bool applies, std::string_view message) {
      if (applies) throw Error(codes::usage, "{}", message).help("see `cutaway debug --help`");
    };
    const std::string simulated = given.text("--simulate");
    refuse(given.has("--simulate") && simulated != "fp16" && simulated != "bf16", "--simulate takes fp16 or bf16");
    refuse(given.has("--simulate") && (given.has("--precision") || given.has("--bisect") || given.has("--rewrites")),
           "--simulate uses no engine, so it takes no --precision, --bisect or --rewrites");
    refuse(!computes_reference() &&
               (given.has("--simulate") || given.has("--fix") || given.has("--reduce") || given.has("--bisect")),
           "--simulate, --fix, --reduce and --bisect compare with the cpu or the reference only");
    refuse(given.has("--fix") + given.has("--reduce") + given.has("--bisect") > 1,
           "give one of --fix, --reduce and --bisect");
    refuse(given.has("--check") && !given.has("--reduce"), "--check is for --reduce");

    if (given.has("--simulate")) simulation = simulated == "fp16" ? DType::f16 : DType::bf16;
    if (given.has("--rewrites")) options.most_rewrites = given.integer("--rewrites", 0);
    if (given.has("--tolerance")) settings.tolerance = given.real("--tolerance", 0);
    settings.reference_only = against == "reference";
    settings.progress = given.progress;
  }

  bool computes_reference() const { return against == "cpu" || against == "reference"; }

  // --output, or else a name in the working folder that follows from the model's.
  std::string output_path(const std::string& suffix) const {
    const std::string file = path.substr(path.rfind('/') + 1);
    return arguments.text("--output", file.substr(0, file.rfind('.')) + suffix);
  }

  const Arguments& arguments;
  std::string path = arguments.text("FILE");
  std::string against = arguments.text("--against", "cpu");
  BuildOptions options;
  std::optional<DType> simulation;
  Settings settings;
};

Workload open(const Request& request) {
  BuildOptions options = request.options;
  // A simulation needs the engine only for its inputs, and for statistics.
  if (request.simulation && !request.arguments.has("--device")) options.device = "reference";
  if (request.simulation) options.tuning_seconds = 0;
  Workload workload =
      open_workload(request.path, options, read_input_options(request.arguments), MissingInputs::refuse);
  require_precision(request.arguments, workload.engine);
  return workload;
}

Case case_of(const Workload& workload) {
  Case result{workload.engine.model().value()};
  for (const TensorInfo& input : workload.engine.inputs())
    result.inputs.emplace_back(input.name, workload.inputs[result.inputs.size()]);
  return result;
}

BuildOptions rebuilding_options(const Request& request, const Workload& workload) {
  BuildOptions options = workload.engine.options();
  options.progress = request.options.progress;
  options.debug_tensors.clear();
  options.shapes.clear();
  for (const auto& [name, tensor] : case_of(workload).inputs) options.shapes.emplace_back(name, tensor.shape());
  return options;
}

std::unique_ptr<Oracle> oracle_for(const Request& request, const Workload& workload, const Graph& graph) {
  if (request.computes_reference()) return computing_oracle(graph, workload.inputs, request.settings.reference_only);
  if (request.against != "onnxruntime") return saved_oracle(request.against);
  return onnxruntime_oracle(*workload.engine.model(), graph, workload.inputs);
}

// Compares, and shows the tensors that are watched or marked.
Examination look(const Request& request, const Workload& workload, const Graph& graph, WatchedTensors& watched) {
  Context context = workload.engine.create_context();
  context.set_inputs(workload.inputs);
  std::vector<std::string> patterns = request.arguments.texts("--watch");
  const bool is_unfused = request.arguments.has("--unfused");
  if (patterns.empty() && !is_unfused && workload.engine.debug_tensors().empty() && request.arguments.has("--save"))
    patterns = {"*"};
  std::vector<std::string> names = context.watch(patterns);
  std::ranges::copy(workload.engine.debug_tensors(), std::back_inserter(names));

  if (request.simulation) {
    const Conversion conversion = plain_conversion(graph, *request.simulation, request.options.fp32_nodes);
    return simulate(graph, workload.inputs, conversion, request.settings, names,
                    [&](const DebugTensor& tensor) { watched.add(tensor, "simulated"); });
  }
  if (!names.empty() || is_unfused) {
    context.set_unfused_tensors_debug_state(is_unfused);
    context.set_debug_listener(
        [&](const DebugTensor& tensor) { watched.add(tensor, tensor.is_exposed ? "exposed" : "undisturbed"); });
    context.enqueue();
    context.wait();
  }
  return examine(workload.engine, graph, workload.inputs, *oracle_for(request, workload, graph), request.settings);
}

void fix(const Request& request, const Workload& workload, const Graph& graph, Summary& summary) {
  BuildOptions options = rebuilding_options(request, workload);
  const DType half = request.simulation.value_or(options.precision == Precision::bf16 ? DType::bf16 : DType::f16);
  options.precision = half == DType::bf16 ? Precision::bf16 : Precision::fp16;
  if (request.simulation) options.device = request.options.device;
  const Repair repair = find_repair(case_of(workload), graph, options, request.settings);

  std::string flags = formatted("--precision {}", options.precision);
  for (const std::string& node : repair.nodes) flags += formatted(" --fp32-node '{}'", node);
  Json json = Json::object({{"fp32_nodes", repair.nodes}, {"options", flags}, {"engine_error", repair.engine_error}});
  summary.rows.push_back({"keep in fp32", formatted("{} of {}", repair.nodes.size(),
                                                    counted(std::ssize(graph.provenance().nodes()), "node"))});
  summary.rows.push_back({"build with", flags});
  summary.rows.push_back({"", formatted("that engine's outputs have an error of {}", error_text(repair.engine_error))});
  const std::string path = request.output_path(".mixed.onnx");
  edit::save_model(repair.model, path);
  summary.rows.push_back(
      {"saved", formatted("{}, whose outputs have an error of {}", path, error_text(repair.model_error))});
  summary.result.json.set("fix", json.set("file", path).set("file_error", repair.model_error));
  for (Diagnostic& diagnostic : summary.result.diagnostics) {
    if (diagnostic.code.name != codes::bad_numbers.name) continue;
    diagnostic.severity = Severity::warning;
    diagnostic.help.clear();
  }
}

void save_report(const Request& request, const Workload& workload, const Examination& examination, Summary& summary) {
  const Engine& engine = workload.engine;
  report::Report report = request.simulation ? report_of(*engine.model(), rebuilding_options(request, workload).shapes)
                                             : report_of(engine, engine.describe());
  for (const TensorError& one : examination.tensors) {
    report.errors.push_back({one.node ? one.node->name : "", one.tensor, one.total.error, one.own, one.is_bad});
  }
  if (examination.first_bad) report.diagnostics.push_back(examination.first_bad->diagnostic);
  const std::string path = request.arguments.text("--output");
  write_file(path, {report::to_json(report).dump(1), "\n"});
  summary.rows.push_back({"report", path});
}

void bisect_rewrites(const Request& request, const Workload& workload, Summary& summary) {
  BuildOptions options = rebuilding_options(request, workload);
  const Bisection found = bisect(
      [&](std::optional<int64_t> most_rewrites) {
        options.most_rewrites = most_rewrites;
        return Engine::build(*workload.engine.model(), options);
      },
      workload.inputs, request.settings);
  summary.rows.push_back(
      {"bisected", !found.rewrites ? "the outputs are right, so no rewrite is to blame"
                   : found.rewrites == 0
                       ? "the outputs are wrong with no rewrite at all: look at the kernels, or the precision"
                       : formatted("the outputs go wrong with rewrite {}: {}", *found.rewrites, found.rewrite)});
  summary.result.json.set("bisect", Json::object({{"rewrites", found.rewrites}, {"rewrite", found.rewrite}}));
}

// The kind of error that a case ends in, or the node that goes wrong first and how. `first_bad` gets that node
// in the whole model.
Failure own_failure(const Request& request, BuildOptions options, Json& first_bad) {
  options.fp32_nodes.clear();
  options.debug_tensors.clear();
  return [&request, options, &first_bad, is_whole = true](const Case& given) mutable -> std::string {
    try {
      options.shapes.clear();
      for (const auto& [name, tensor] : given.inputs) options.shapes.emplace_back(name, tensor.shape());
      const Examination found =
          request.simulation ? simulate(import_for(given), given.tensors(), {request.simulation}, request.settings)
                             : examine(Engine::build(given.model, options), given.tensors(), request.settings);
      if (std::exchange(is_whole, false)) first_bad = first_bad_json(found);
      return found.first_bad ? formatted("{} in {}", found.first_bad->kind, found.first_bad->tensor) : "";
    } catch (const Error& error) {
      is_whole = false;
      if (error.blame() == Blame::usage || error.primary().code.name == codes::no_device.name) throw;
      return formatted("{} {}", error.primary().code.name, error.primary().node ? error.primary().node->name : "");
    }
  };
}

// The model need not build, so no engine is opened for it.
Result reduce_model(const Request& request) {
  const Arguments& arguments = request.arguments;
  const Bytes content = read_file(request.path);
  const std::optional<Workload> built =
      Engine::is_engine_file(content.view()) ? std::optional(open(request)) : std::nullopt;
  Diagnostics notes = built ? built->notes : Diagnostics();
  const Case whole = built ? case_of(*built)
                           : open_case(Model::from_bytes(content, request.path), read_input_options(arguments),
                                       request.options.shapes, notes);
  Json first_bad;
  const Failure failure =
      arguments.has("--check")
          ? failure_of_command(arguments.text("--check"), arguments.progress)
          : own_failure(request, built ? rebuilding_options(request, *built) : request.options, first_bad);
  const Case small = reduce(whole, failure, arguments.progress);
  const std::string folder = request.output_path(".reduced");
  small.save(folder);

  std::vector<std::string> nodes;
  for (const OnnxNode& node : small.model.source().syntax.graph.nodes) nodes.push_back(node.display_name());
  const int64_t before = whole.model.facts().nodes;
  return {render_table(
              {{"reduced", formatted("{} to {}", counted(before, "node"), small.model.facts().nodes)},
               {"saved", formatted("{}/model.onnx, with {}", folder, counted(std::ssize(small.inputs), "input"))}}),
          Json::object({{"first_bad", first_bad},
                        {"reduce", Json::object({{"folder", folder}, {"nodes", nodes}, {"nodes_before", before}})}}),
          notes};
}

Result run(const Arguments& arguments) {
  const Request request(arguments);
  if (arguments.has("--reduce")) return reduce_model(request);
  const Workload workload = open(request);
  const Graph graph = graph_for(workload.engine, workload.inputs);
  WatchedTensors watched(arguments.text("--save"));
  const Examination examination = look(request, workload, graph, watched);

  Summary summary(workload);
  if (request.simulation) summary.rows.erase(summary.rows.begin(), summary.rows.begin() + 2);
  std::vector<std::string> tables = {watched.finish(summary), add_examination(summary, examination)};
  if (arguments.has("--fix")) fix(request, workload, graph, summary);
  if (arguments.has("--bisect")) bisect_rewrites(request, workload, summary);
  if (arguments.has("--output") && !arguments.has("--fix")) save_report(request, workload, examination, summary);
  std::erase(tables, "");
  return std::move(summary).finish(joined(tables, "\n"));
}

}  // namespace

Command debug_command() {
  const Options own = {
      {.name = "FILE", .help = "an ONNX model or an engine", .required = true},
      {.name = "--watch", .value = "TENSOR", .help = "show its statistics; * and ? match anything", .repeats = true},
      {"--unfused", "", "watch every tensor that survives fusion"},
      {"--save", "PATH", "write the watched tensors, or else all, to a folder or an .npz"},
      {"--simulate", "fp16|bf16", "examine a plain node-by-node conversion in place of the engine"},
      {"--against", "WHAT", "cpu (the default), reference, onnxruntime, or a folder or .npz of tensors"},
      {"--tolerance", "SHARE", "the error allowed, as a share of a tensor's largest value"},
      {"--fix", "", "find nodes to keep in fp32, and write a mixed-precision model"},
      {"--reduce", "", "cut the model down to a small one that still fails"},
      {"--check", "COMMAND", "for --reduce: what fails, with {model} and {inputs} for the paths"},
      {.name = "--output",
       .value = "PATH",
       .help = "the report, or else the model of --fix or the folder of --reduce",
       .alias = "-o"},
      {"--rewrites", "N", "stop optimising after N rewrites"},
      {"--bisect", "", "find the rewrite that makes the outputs wrong"},
      mark_option(),
  };
  return {"debug", "show tensors, and find the first that goes wrong", own + input_options() + engine_options(), run};
}

}  // namespace cutaway::cli
