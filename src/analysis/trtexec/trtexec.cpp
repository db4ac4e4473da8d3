#include "analysis/trtexec/trtexec.h"

#include <cstdio>

#include "analysis/debug/trtexec_writer.h"
#include "analysis/engine_report.h"
#include "analysis/trtexec/console.h"
#include "analysis/trtexec/exports.h"
#include "analysis/trtexec/setup.h"
#include "analysis/trtexec/timing.h"
#include "base/codes.h"
#include "base/log.h"
#include "base/render.h"

namespace cutaway::trtexec {
namespace {

// Scripts look for `&&&& PASSED TensorRT.trtexec`. Where trtexec has its version, this says who is speaking.
void print_banner(const char* verdict, const std::vector<std::string>& words) {
  std::printf("&&&& %s TensorRT.trtexec [Cutaway v%s] # trtexec %s\n", verdict, CUTAWAY_VERSION,
              joined(words, " ").c_str());
  std::fflush(stdout);
}

void print_diagnostics(const Diagnostics& diagnostics) {
  for (const Diagnostic& each : diagnostics) {
    print_at(each.severity == Severity::error ? 'E' : each.severity == Severity::warning ? 'W' : 'I', render({each}));
  }
}

void save_debug_tensors(const Flags& flags, const Engine& engine, const std::vector<Tensor>& inputs) {
  if (!flags.has("saveDebugTensors") && !flags.has("saveAllDebugTensors")) {
    if (flags.has("markUnfusedTensorsAsDebugTensors"))
      inform("Unfused tensors need no mark: --saveAllDebugTensors writes them.");
    if (flags.has("markDebug")) warn("--markDebug alone writes nothing: add --saveDebugTensors=NAME:FILE.");
    return;
  }
  const auto assigned = flags.pairs("saveDebugTensors");
  debug::TrtexecWriter writer({assigned.begin(), assigned.end()}, flags.list("saveAllDebugTensors"));
  Context context = engine.create_context();
  context.set_inputs(inputs);
  for (const auto& [name, file] : assigned) context.watch({name});
  context.set_unfused_tensors_debug_state(flags.has("saveAllDebugTensors"));
  context.set_debug_listener([&](const DebugTensor& tensor) { writer.write(tensor); });
  const int64_t earlier = std::ssize(engine.diagnostics());
  context.run(inputs);
  const Diagnostics all = engine.diagnostics();
  print_diagnostics({all.begin() + earlier, all.end()});  // They tell of a tensor that got no value.
  writer.finish(flags.text("onnx", flags.text("loadEngine")), flags.command());
}

void run_inference(const Flags& flags, const Engine& engine, const char*& stage) {
  stage = "Inference set up failed";
  const std::vector<Tensor> inputs = set_up_inputs(flags, engine);
  Context context = engine.create_context();
  context.set_inputs(inputs);
  stage = "Error occurred during inference";
  const std::vector<Tensor> outputs = context.run(inputs);
  const Description description = context.describe();
  inform("Created execution context with device memory size: {:g} MiB",
         static_cast<double>(description.activation_bytes) / (1 << 20));
  for (size_t i = 0; i < outputs.size(); ++i) {
    inform("Output binding for {} with dimensions {} and type {} is created.", context.output_info()[i].name,
           dimensions(outputs[i].shape()), type_word(outputs[i].dtype()));
  }
  export_layers(flags, report_of(engine, description));
  time_inference(flags, engine, inputs);
  export_tensors(flags, engine, context, inputs);
  export_profile(flags, engine, context);
  save_debug_tensors(flags, engine, inputs);
}

void run_flags(const Flags& flags, const char*& stage) {
  if (!flags.has("onnx") && !flags.has("loadEngine")) {
    throw Error(codes::usage, "Model missing or format not recognized").help("give --onnx=FILE or --loadEngine=FILE");
  }
  if (flags.has("verbose")) set_log_sink([](const std::string& line) { print_at('V', line); });
  stage = "Engine set up failed";
  const Engine engine = set_up_engine(flags);
  print_diagnostics(engine.diagnostics());
  if (!flags.has("skipInference") && !flags.has("buildOnly")) return run_inference(flags, engine, stage);

  export_layers(flags, report_of(engine, engine.describe()));
  for (const char* flag : {"exportProfile", "dumpProfile", "exportTimes", "exportOutput", "dumpOutput",
                           "saveDebugTensors", "saveAllDebugTensors"}) {
    if (flags.has(flag)) warn("--{} has no effect without inference.", flag);
  }
  inform("Skipped inference phase since --skipInference is added.");
}

}  // namespace

int run(const std::vector<std::string>& words, Diagnostics (*explain)()) {
  print_banner("RUNNING", words);
  const char* stage = nullptr;
  try {
    const Flags flags(words);
    if (words.empty() || flags.has("help")) std::fputs(help_text().c_str(), stdout);
    if (flags.has("help")) return 0;
    if (!words.empty()) run_flags(flags, stage);
  } catch (const std::exception&) {
    print_diagnostics(explain());
    if (stage != nullptr) print_at('E', stage);
    print_banner("FAILED", words);
    return 1;
  }
  print_banner("PASSED", words);
  return 0;
}

}  // namespace cutaway::trtexec
