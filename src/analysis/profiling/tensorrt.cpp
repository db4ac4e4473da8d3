#include "analysis/profiling/tensorrt.h"

#include <algorithm>
#include <cmath>
#include <csignal>

#include "analysis/open_report.h"
#include "analysis/parse.h"
#include "base/codes.h"
#include "onnx/source.h"
#include "report/loose_json.h"
#include "report/scan.h"
#include "tensorrt/files/files.h"

namespace cutaway {
namespace {

using report::Report;
using Words = std::vector<std::string>;

// JetPack keeps it off PATH. One that is a link to Cutaway is passed over.
constexpr std::string_view kFindTrtexec = R"(IFS=:
for folder in $PATH /usr/src/tensorrt/bin /opt/tensorrt/bin; do
  test -x "$folder/trtexec" || continue
  help=$("$folder/trtexec" --help 2>&1)
  case $help in *'[Cutaway'*) continue ;; esac
  printf '%s\n%s\n' "$folder/trtexec" "$help"
  break
done)";

struct Trtexec {
  std::string path;
  std::string help;
  int release = 0;  // 100 * major + minor

  bool is_at_least(int major, int minor) const { return release >= 100 * major + minor; }
};

std::optional<Trtexec> find_trtexec(const Site& site) {
  const std::string answer = site.ask(std::string(kFindTrtexec));
  if (answer.empty()) return std::nullopt;
  const std::string version = tensorrt::version_in_banner(answer);
  const std::vector<std::string_view> numbers =
      split(version.empty() ? std::string_view("7.0") : std::string_view(version), '.');
  return Trtexec{std::string(report::before(answer, "\n")), answer,
                 static_cast<int>(100 * *parse_integer(numbers[0]) + *parse_integer(numbers[1]))};
}

Words precision_flags(Precision precision, const Trtexec& trtexec) {
  if (precision == Precision::tf32) return {};
  if (precision == Precision::fp32)
    return trtexec.is_at_least(8, 0) || report::contains(trtexec.help, "--noTF32") ? Words{"--noTF32"} : Words{};
  if (trtexec.is_at_least(11, 0)) {
    throw Error(codes::unsupported_precision, "TensorRT 11 runs a model in its own types, and cannot be asked for {}",
                precision)
        .help("convert the model first, as with `cutaway edit MODEL --fp16 -o OUT`");
  }
  if (precision == Precision::bf16 && !trtexec.is_at_least(9, 0)) {
    throw Error(codes::unsupported_precision, "TensorRT has bf16 only from version 9 on")
        .help("use `--precision fp16`");
  }
  return {formatted("--{}", precision)};
}

// trtexec refuses a shape for a static input. It also draws integers from -128 to 127, which are no valid indices.
Words input_flags(const Model& model, const ProfileRequest& request, const Trtexec& trtexec,
                  const TemporaryFolder& folder, Diagnostics& notes) {
  const std::vector<OnnxValue>& declared = model.source().syntax.graph.inputs;
  Words shapes;
  Words files;
  for (auto& [name, tensor] : inputs_for(model, request, notes)) {
    const auto input = std::ranges::find(declared, name, &OnnxValue::name);
    const auto is_open = [](const OnnxSize& size) { return size.value.value_or(-1) < 0; };
    const std::string label = report::contains(name, ":") ? "'" + name + "'" : name;
    if (input != declared.end() && (!input->type.shape || std::ranges::any_of(*input->type.shape, is_open))) {
      shapes.push_back(formatted("{}:{}", label, joined(tensor.shape(), "x")));
    }
    if (is_float(tensor.dtype()) && request.inputs.empty()) continue;
    if (tensor.dtype() == DType::i64 && !trtexec.is_at_least(9, 0)) tensor = tensor.converted(DType::i32);
    const std::string file = formatted("input_{}.bin", files.size());
    write_file(folder / file, {{tensor.data<char>(), tensor.bytes()}});
    files.push_back(formatted("{}:{}", label, file));
  }
  Words flags;
  if (!shapes.empty()) flags.push_back("--shapes=" + joined(shapes, ","));
  if (!files.empty()) flags.push_back("--loadInputs=" + joined(files, ","));
  return flags;
}

Words measuring_flags(const BenchmarkOptions& timing, const Trtexec& trtexec) {
  Words flags{formatted("--iterations={}", timing.iterations), formatted("--duration={}", std::ceil(timing.seconds)),
              formatted("--warmUp={:.0f}", 1e3 * timing.warmup_seconds), "--exportProfile=out/profile.json",
              "--exportTimes=out/times.json"};
  if (trtexec.is_at_least(8, 2))
    flags.insert(flags.end(), {"--profilingVerbosity=detailed", "--exportLayerInfo=out/layers.json"});
  const bool can_separate = trtexec.is_at_least(8, 0) || report::contains(trtexec.help, "--separateProfileRun");
  if (can_separate && !trtexec.is_at_least(11, 0)) flags.emplace_back("--separateProfileRun");
  if (!trtexec.is_at_least(8, 0)) flags.emplace_back("--explicitBatch");
  if (!trtexec.is_at_least(8, 4)) flags.emplace_back("--workspace=1024");  // Its default is 16 MiB.
  return flags;
}

// The files that it left, and its log.
std::vector<Report> run_trtexec(const Trtexec& trtexec, Words flags, const Site& site, const TemporaryFolder& folder) {
  flags.insert(flags.begin(), trtexec.path);
  const Ending ending = site.run("exec " + shell_words(flags), folder, "running trtexec");
  report::TextFile log(site.log());
  std::vector<Report> parts{tensorrt::read_log(log).value_or(Report{.kind = "tensorrt-log", .status = "incomplete"})};
  parts[0].properties.insert(parts[0].properties.begin(), {"log", site.log()});
  if (ending.signal != 0 || (ending.status != 0 && !has_errors(parts[0].diagnostics))) {
    const std::string how = ending.signal != 0 ? "was ended by " + signal_name(ending.signal)
                                               : formatted("ended with status {}", ending.status);
    Error death(codes::worker_died, "trtexec on {} {}", site.name(), how);
    if (ending.signal == SIGKILL) death.primary().notes.emplace_back("that mostly means that memory ran out");
    death = with_log(std::move(death).help("try smaller --shapes, or another version of TensorRT"), site.log());
    parts[0].diagnostics.insert(parts[0].diagnostics.begin(), death.primary());
  } else if (ending.status != 0) {
    parts[0].diagnostics.front().notes.push_back("the full log is " + site.log());
  }

  for (const auto& [name, read] : {std::pair{"out/layers.json", tensorrt::read_layer_info},
                                   {"out/profile.json", tensorrt::read_profile},
                                   {"out/times.json", tensorrt::read_times}}) {
    const std::string text = text_in(folder / name);
    if (!ending.is_success() || !report::looks_like_json(text)) continue;
    if (std::optional<Report> part = read(report::parse_loosely(text, name).json)) parts.push_back(std::move(*part));
  }
  return parts;
}

// Ultralytics puts its metadata before the engine, and trtexec would refuse that.
std::string stage_engine(const std::string& path, const TemporaryFolder& folder) {
  const Bytes bytes = read_file(path);
  const std::string_view content = bytes.view();
  if (!tensorrt::read_engine_header(content)) {
    throw Error(codes::wrong_file_kind, "`{}` is neither an ONNX model nor an engine of TensorRT's", path)
        .help("give the ONNX model");
  }
  if (content.substr(1, 3) == "trt") return stage_subject(path, folder);
  write_file(folder / "bare.engine", {content.substr(4 + *reinterpret_cast<const uint32_t*>(content.data()))});
  return "bare.engine";
}

}  // namespace

Report profile_tensorrt(const ProfileRequest& request, const Words& more_flags, const Site& site) {
  const std::optional<Trtexec> trtexec = find_trtexec(site);
  if (!trtexec) {
    throw Error(codes::missing_library, "there is no trtexec on {}", site.name())
        .note("looked in PATH, /usr/src/tensorrt/bin and /opt/tensorrt/bin")
        .help("add its folder to PATH, or name a machine that has TensorRT with --remote");
  }
  const TemporaryFolder folder;
  std::optional<Model> model;
  Diagnostics notes;
  Words flags = measuring_flags(request.timing, *trtexec);
  const auto add = [&](const Words& more) { flags.insert(flags.end(), more.begin(), more.end()); };
  if (kind_of_file(request.path) == FileKind::model) {
    model = Model::load(request.path);
    add({"--onnx=" + stage_subject(request.path, folder)});
    add(precision_flags(request.engine.precision, *trtexec));
    add(input_flags(*model, request, *trtexec, folder, notes));
  } else {
    if (!request.inputs.empty())
      throw Error(codes::usage, "inputs cannot be given for TensorRT's engine").help("give the ONNX model");
    add({"--loadEngine=" + stage_engine(request.path, folder)});
    Words shapes;
    for (const auto& [name, shape] : request.engine.shapes)
      shapes.push_back(formatted("'{}':{}", name, joined(shape, "x")));
    if (!shapes.empty()) add({"--shapes=" + joined(shapes, ",")});
  }
  if (const std::string& device = request.engine.device; device.starts_with("cuda:")) {
    add({"--device=" + device.substr(5)});
  } else if (device != "cuda" && device != "auto") {
    throw Error(codes::usage, "TensorRT has no device `{}`", device).help("leave --device out, or give cuda:N");
  }
  add(more_flags);

  Report report = tensorrt::combine(run_trtexec(*trtexec, flags, site, folder), model);
  report.kind = "profile";
  report.model = request.path;
  report.diagnostics.insert(report.diagnostics.end(), notes.begin(), notes.end());
  return report;
}

void ask_trtexec_about(const std::string& engine_path, std::vector<Report>& parts) {
  const Site here({}, {.timeout_seconds = 300, .log = new_log("inspect")});
  const std::optional<Trtexec> trtexec = find_trtexec(here);
  if (!trtexec || !trtexec->is_at_least(8, 2)) {
    const Words command{"trtexec", "--loadEngine=" + engine_path, "--profilingVerbosity=detailed",
                        "--exportLayerInfo=layers.json", "--exportProfile=profile.json"};
    return parts.front().add_finding(
        Severity::note,
        Error(codes::partial_report,
              "only TensorRT can read an engine's layers, and there is no trtexec of 8.2 or later here")
            .help("on the machine that it was built for, run `{}`, and inspect those two files", shell_words(command))
            .help("or let Cutaway do that: `cutaway profile ENGINE --runtime trtexec --remote user@host`"));
  }
  const TemporaryFolder folder;
  // One run makes it print the inputs and the outputs, with their types.
  const Words flags{"--loadEngine=" + stage_engine(engine_path, folder),
                    "--profilingVerbosity=detailed",
                    "--exportLayerInfo=out/layers.json",
                    "--iterations=1",
                    "--duration=0",
                    "--warmUp=0"};
  for (Report& part : run_trtexec(*trtexec, flags, here, folder)) {
    part.latency = part.compute = {};
    part.throughput_qps.reset();
    part.iterations.reset();
    parts.push_back(std::move(part));
  }
}

}  // namespace cutaway
