#include "fuzz/harnesses.h"

#include <algorithm>
#include <filesystem>

#include "analysis/check.h"
#include "analysis/engine_report.h"
#include "analysis/open_report.h"
#include "analysis/parse.h"
#include "base/codes.h"
#include "base/hash.h"
#include "base/render.h"
#include "engine/inputs.h"
#include "evaluate/budget.h"
#include "evaluate/evaluate.h"
#include "io/image.h"
#include "io/labels.h"
#include "io/npy.h"
#include "onnx/import.h"
#include "ops/dynamic.h"
#include "passes/passes.h"
#include "report/compare.h"
#include "report/json.h"
#include "report/text.h"
#include "support/scratch.h"
#include "tensorrt/files/files.h"
#include "viewer/workspace.h"

namespace cutaway::fuzz {
namespace {

namespace fs = std::filesystem;
using Texts = std::vector<std::string>;

const BuildOptions kQuickBuild{.device = "cpu", .threads = 1, .tuning_seconds = 0, .use_cache = false};

std::string test_file(const std::string& name) {
  return formatted("{}/tests/{}", std::getenv("CUTAWAY_SOURCE_DIR"), name);
}
std::string sample_model() { return test_file("models/samples/pad_before_max_pool/model.onnx"); }

std::string scratch_file(const std::string& name) {
  static const Scratch folder;
  return folder / name;
}

std::string file_of(const std::string& content) {
  write_file(scratch_file("input"), {content}, /*durable=*/false);
  return scratch_file("input");
}

Texts files_in(const std::string& folder) {
  std::vector<fs::path> paths(fs::directory_iterator(test_file("fuzz/seeds/" + folder)), {});
  std::ranges::sort(paths);
  Texts contents;
  for (const fs::path& path : paths) contents.emplace_back(read_file(path).view());
  return contents;
}

void throw_if_ours(const Json& diagnostics) {
  for (const Json& each : diagnostics.items()) {
    if (each["code"].string() == codes::internal.name) throw Error(codes::internal, "{}", each["message"].dump());
  }
}

// A model may rightly take any time to run, so only those that surely take little are run.
bool is_quick(const Graph& graph) {
  double work = 0;
  for (const Node* node : graph.nodes()) {
    if (node->op().is<Loop>() || node->op().is<If>() || node->op().is<ReadSizes>()) return false;
    if (node->op().role() != Role::dynamic) work += work_of(*node);
    for (const Type& type : node->types()) work += type.count().upper_bound();
  }
  return work < 0x1p22;
}

void read_model(const std::string& input) {
  constexpr std::array kTargets{"", "tensorrt:8.5", "tensorrt:11", "dla:orin"};
  const Model model = Model::from_bytes(Bytes::copy_of(input), "");
  viewer::Document document;
  document.target = kTargets[hash_bytes(input) % kTargets.size()];
  document.commit(model, "");
  throw_if_ours(document.to_json()["diagnostics"]);
  model.facts();

  Imported imported = import_model(model);
  if (has_errors(imported.diagnostics)) throw Error(imported.diagnostics);
  if (!imported.graph) return;
  Bindings sizes;
  BuildOptions options = kQuickBuild;
  std::vector<Ints> shapes;
  for (const Value value : imported.graph->inputs()) {
    for (const Size& size : value.shape()) {
      if (const auto symbol = size.as_symbol())
        sizes.set(*symbol, static_cast<int64_t>(hash_bytes(input + *symbol) % 5));
    }
    options.shapes.emplace_back(value.as<Input>()->tensor,
                                shapes.emplace_back(to_ints(substituted(value.shape(), sizes))));
  }
  if (!is_quick(specialise(*imported.graph, sizes))) return optimise(*imported.graph, Precision::fp32);
  const std::vector<Tensor> inputs = plausible_inputs(*imported.graph, shapes, 0);
  evaluate(*imported.graph, inputs);
  Engine::build(model, options).run(inputs);
}

// An engine's checksums would refuse every change, so its manifest is the input, and is put into a file that fits it.
constexpr size_t kManifestStart = 48;

const std::string& sample_engine() {
  static const std::string content = [] {
    Engine::build(sample_model(), kQuickBuild).save(scratch_file("engine"));
    return std::string(read_file(scratch_file("engine")).view());
  }();
  return content;
}

std::string sample_manifest() {
  const auto length = *reinterpret_cast<const uint64_t*>(sample_engine().data() + kManifestStart - 16);
  return sample_engine().substr(kManifestStart, length);
}

std::string engine_with(const std::string& manifest) {
  const std::array<uint64_t, 2> words{manifest.size(), hash_bytes(manifest)};
  std::string file = sample_engine().substr(0, kManifestStart - sizeof words);
  file.append(reinterpret_cast<const char*>(words.data()), sizeof words) += manifest;
  file.resize(round_up(std::ssize(file), 64));
  return file + sample_engine().substr(round_up(kManifestStart + std::ssize(sample_manifest()), 64));
}

void read_engine(const std::string& input) {
  const std::string path = file_of(Engine::is_engine_file(input) ? input : engine_with(input));
  const Engine engine = Engine::load(path, {.device = "cpu", .threads = 1, .use_cache = false});
  report::to_json(report_of(engine, engine.describe()));
}

Texts seed_reports() {
  const Engine engine = Engine::build(sample_model(), kQuickBuild);
  report::Report report = report_of(engine, engine.describe());
  for (report::Layer& layer : report.layers) layer.ms = 0.5;
  report.samples = {0.5, 0.75};
  report.ceilings = {1e9, 1e9, 0.01};
  Texts seeds = files_in("reports");
  seeds.push_back(report::to_json(report).dump());
  return seeds;
}

void read_report(const std::string& input) {
  static const Model model = Model::load(sample_model());
  // For a TensorRT engine, open_report() would look for a trtexec to ask.
  if (tensorrt::read_engine_header(input) || Engine::is_engine_file(input)) return;
  const report::Report report =
      open_report({file_of(input)}, {.model = hash_bytes(input) % 2 == 0 ? std::optional(model) : std::nullopt});
  for (const auto by : {report::Breakdown::layer, report::Breakdown::node, report::Breakdown::module}) {
    report::to_text(report, {.by = by, .in_full = true});
    report::to_csv(report, by);
  }
  report::to_trace(report);
  render(report.diagnostics, {});
  const report::Report again = report::report_from_json(Json::parse(report::to_json(report).dump(), ""), "");
  report::to_text(report::compare(report, again), true);
}

void read_array(const std::string& input) {
  const Bytes bytes = Bytes::copy_of(input);
  if (is_npy(bytes)) {
    parse_npy(bytes, "").to_reals();
  } else if (is_zip(bytes)) {
    for (const auto& [name, tensor] : parse_npz(bytes, "")) tensor.to_reals();
  } else if (is_image(bytes)) {
    decode_image(bytes, "");
  } else if (input.starts_with('\x08')) {
    for (const NamedTensor& each : parse_tensors_file(bytes, "")) each.tensor.to_reals();
  } else {
    parse_labels(bytes, "", 2);
  }
}

void read_shapes(const std::string& input) {
  static const Model model = Model::load(test_file("check/samples/reshape_fixed_batch/model.onnx"));
  throw_if_ours(Json::array(check_model(model, {.shapes = parse_shapes(input)}).diagnostics, cutaway::to_json));
}

// The input lists calls, each as its method and its parameters. They go on after a refusal, as the page's do.
void call_viewer(const std::string& input) {
  viewer::Workspace workspace({sample_model()});
  const Json calls = Json::parse(input, "");
  for (const Json& call : calls.items()) try {
      const std::string method = call["method"].string().value_or("");
      if (method == "start") continue;  // It starts a process.
      if (method == "upload") {
        const std::string path = workspace.begin_upload(call["name"].string().value_or("")).path;
        ensure(fs::path(path).lexically_normal() == path, "an upload goes to `{}`", path);
        write_file(path, {call["text"].string().value_or("")}, /*durable=*/false);
        continue;
      }
      throw_if_ours(workspace.call(
          method, method == "save" ? Json(call).set("path", scratch_file("saved")) : call)["diagnostics"]);
    } catch (const Error& error) {
      if (error.blame() == Blame::ours) throw;
    }
}

}  // namespace

const std::vector<Harness>& harnesses() {
  static const std::vector<Harness> all{
      {"model", seed_models, mutated_model, read_model},
      {"vendor_model", seed_vendor_models, mutated_model, read_model},
      {"engine", [] { return Texts{sample_engine(), sample_manifest(), sample_manifest()}; }, mutated_json,
       read_engine},
      {"report", seed_reports, mutated_json, read_report},
      {"array", [] { return files_in("arrays"); }, mutated_bytes, read_array},
      {"shapes", [] { return Texts{"images:1x3x16x16", " 'images' : 2X3 x16x16 ,", "a:0:scalar"}; }, mutated_bytes,
       read_shapes},
      {"viewer", [] { return files_in("viewer"); }, mutated_json, call_viewer},
  };
  return all;
}

Verdict try_input(const Harness& harness, const std::string& input) {
  try {
    harness.read(input);
    return {.is_accepted = true};
  } catch (const Error& error) {
    return {.finding = error.blame() == Blame::ours ? error.what() : ""};
  } catch (const std::exception& error) {
    return {.finding = error.what()};
  }
}

}  // namespace cutaway::fuzz
