#include "analysis/trtexec/setup.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "analysis/overwriting.h"
#include "analysis/parse.h"
#include "analysis/profiling/profile.h"
#include "analysis/trtexec/console.h"
#include "analysis/trtexec/shapes.h"
#include "backends/cuda/backend.h"
#include "base/codes.h"
#include "engine/inputs.h"
#include "onnx/import.h"
#include "onnx/source.h"
#include "tensorrt/files/files.h"

namespace cutaway::trtexec {
namespace {

constexpr std::pair<std::string_view, DType> kTypeWords[] = {
    {"fp32", DType::f32},  {"fp16", DType::f16}, {"bf16", DType::bf16}, {"int32", DType::i32},
    {"int64", DType::i64}, {"int8", DType::i8},  {"uint8", DType::u8},  {"bool", DType::boolean}};

double mebibytes(const std::string& path) {
  std::error_code failure;
  const auto bytes = static_cast<double>(std::filesystem::file_size(path, failure));
  return failure ? 0 : bytes / (1 << 20);
}

std::string choose_device(const Flags& flags) {
  const auto index = static_cast<int>(flags.number("device", 0));
  if (flags.has("useDLACore")) {
    if (!flags.has("allowGPUFallback")) {
      throw Error(codes::no_device, "--useDLACore is not supported: Cutaway has no DLA back end")
          .help(
              "add --allowGPUFallback to run all layers without DLA; `cutaway check MODEL --dla orin` predicts "
              "TensorRT's placement");
    }
    warn("--useDLACore: Cutaway has no DLA back end, so every layer falls back.");
  }
  const std::optional<Diagnostic> obstacle = cuda::why_no_gpu(index);
  if (!obstacle) return formatted("cuda:{}", index);
  if (index > 0) throw Error(Diagnostics{*obstacle});
  warn("Running on the CPU, as there is no GPU to use: {}", obstacle->message);
  return "cpu";
}

// trtexec's flags permit a type, and do not demand it.
Precision choose_precision(const Flags& flags, bool is_gpu) {
  const bool half = flags.has("fp16") || flags.has("best") || (flags.has("useDLACore") && !flags.has("int8"));
  const Precision plain = is_gpu && !flags.has("noTF32") ? Precision::tf32 : Precision::fp32;
  if (!half && !flags.has("bf16")) return plain;
  if (flags.has("stronglyTyped")) {
    if (flags.has("best")) throw Error(codes::usage, "--best cannot be used with --stronglyTyped");
    warn("--stronglyTyped: the precision flags are dropped, and the model's own types are used.");
    return plain;
  }
  if (!is_gpu) warn("The CPU gains nothing from 16-bit floats, so it keeps the model's own types.");
  return !is_gpu ? plain : half ? Precision::fp16 : Precision::bf16;
}

void check_quantisation(const Flags& flags, const Model& model) {
  if (!flags.has("int8") && !flags.has("best")) return;
  const auto is_quantiser = [](const auto& count) { return count.first.ends_with("uantizeLinear"); };
  if (std::ranges::any_of(model.facts().operators, is_quantiser)) {
    inform("INT8: the model's own QuantizeLinear and DequantizeLinear nodes are run, with their scales.");
  } else {
    warn(
        "INT8 is not used: the model has no QuantizeLinear nodes, and Cutaway never invents scales. Timings are those "
        "of floats.");
  }
}

std::vector<std::string> nodes_kept_wide(const Flags& flags, const Model& model) {
  const std::string constraints = flags.choice("precisionConstraints", {"none", "prefer", "obey"});
  std::vector<std::string> names;
  for (const std::string_view flag : {"layerPrecisions", "layerOutputTypes"}) {
    if (flags.has(flag) && constraints == "none")
      warn("--{} has no effect without --precisionConstraints=prefer or obey.", flag);
    for (const auto& [pattern, type] : constraints == "none" ? decltype(flags.pairs(flag))() : flags.pairs(flag)) {
      if (type != "fp32" && type != "fp16" && type != "bf16") {
        if (constraints == "obey")
          throw Error(codes::usage, "--{} cannot be obeyed for {}: a node is in fp32, fp16 or bf16", flag, pattern);
        warn("--{}: {} is left as it is, since a node cannot be put in {}.", flag, pattern, type);
        continue;
      }
      bool has_match = false;
      for (const OnnxNode& node : model.source().syntax.graph.nodes) {
        if (!matches(pattern, node.display_name())) continue;
        has_match = true;
        std::erase(names, node.display_name());  // Later entries win.
        if (type == "fp32") names.push_back(node.display_name());
      }
      if (!has_match) warn("--{}: no node is named {}.", flag, pattern);
    }
  }
  return names;
}

void check_defaults(const Flags& flags) {
  if (flags.has("loadEngine") && flags.has("saveEngine"))
    throw Error(codes::usage, "Incompatible load and save engine options selected");
  if (flags.number("batch", 1) > 1 || flags.number("maxBatch", 1) > 1) {
    throw Error(codes::usage, "--batch and --maxBatch are for an implicit batch, which ONNX models do not have")
        .help("use --shapes");
  }
  const std::string sparsity = flags.choice("sparsity", {"disable", "enable", "force"});
  if (sparsity == "force")
    throw Error(codes::usage, "--sparsity=force is not supported: Cutaway never overwrites weights");
  if (sparsity == "enable") warn("--sparsity=enable has no effect: Cutaway has no 2:4 sparse kernels.");
}

void protect_inputs(const Flags& flags) {
  std::vector<std::string> inputs = {flags.path("onnx"), flags.path("loadEngine")};
  for (const auto& [name, file] : flags.pairs("loadInputs")) inputs.push_back(file);
  for (const std::string& input : inputs) {
    for (const char* flag : {"saveEngine", "exportLayerInfo", "exportProfile", "exportTimes", "exportOutput"})
      refuse_overwriting(formatted("--{}", flag), flags.path(flag), input);
    for (const auto& [name, file] : flags.pairs("saveDebugTensors"))
      refuse_overwriting("--saveDebugTensors", file, input);
  }
}

Engine build(const Flags& flags, const std::string& device) {
  constexpr std::array kSecondsAtLevel{0.0, 5.0, 10.0, 20.0, 40.0, 80.0};
  const Model model = Model::load(flags.path("onnx"));
  check_quantisation(flags, model);
  const Shapes shapes = read_shapes(flags, declared_inputs(model));
  BuildOptions options{.device = device,
                       .precision = choose_precision(flags, device != "cpu"),
                       .shapes = shapes.build,
                       .min_shapes = shapes.least,
                       .max_shapes = shapes.most,
                       .tuning_seconds = kSecondsAtLevel.at(
                           static_cast<size_t>(std::min(flags.number("builderOptimizationLevel", 3), 5.0))),
                       .use_cache = !flags.has("noBuilderCache") && !flags.has("noCompilationCache")};
  options.fp32_nodes = nodes_kept_wide(flags, model);
  options.debug_tensors = flags.list("markDebug");
  try {
    return Engine::build(model, options);
  } catch (const Error& error) {
    if (error.primary().code.name != codes::unsupported_precision.name) throw;
    warn("{}, so fp32 is used.", error.what());
    options.precision = Precision::fp32;
    return Engine::build(model, options);
  }
}

Engine load(const Flags& flags, const std::string& device) {
  const std::string path = flags.path("loadEngine");
  if (const auto foreign = tensorrt::read_engine_header(read_file(path).view())) {
    throw Error(codes::wrong_file_kind, "`{}` is an engine of TensorRT {}, which only TensorRT can run", path,
                foreign->runtime_version)
        .help("give the model with --onnx=FILE, or use `cutaway profile ENGINE --runtime trtexec`");
  }
  for (const std::string_view flag :
       {"onnx", "fp16", "bf16", "best", "int8", "noTF32", "layerPrecisions", "layerOutputTypes",
        "builderOptimizationLevel", "markDebug", "minShapes", "maxShapes"}) {
    if (flags.has(flag)) warn("--{} has no effect beside --loadEngine.", flag);
  }
  return Engine::load(path, {.device = device});
}

void print_settings(const Flags& flags, const Engine& engine) {
  std::string precision = engine.options().precision == Precision::fp16   ? "FP32+FP16"
                          : engine.options().precision == Precision::bf16 ? "FP32+BF16"
                                                                          : "FP32";
  inform("=== Model Options ===\nFormat: {}\nModel: {}", flags.has("loadEngine") ? "*" : "ONNX", flags.text("onnx"));
  inform("=== Build Options ===\nPrecision: {}\nTF32: {}\nSave engine: {}\nLoad engine: {}", precision,
         engine.options().precision == Precision::tf32 ? "Enabled" : "Disabled", flags.text("saveEngine"),
         flags.text("loadEngine"));
  inform(
      "=== Inference Options ===\nBatch: Explicit\nIterations: {:g}\nDuration: {:g}s (+ {:g}ms warm up)\nData "
      "transfers: {}",
      flags.number("iterations", 10), flags.number("duration", 3, -1), flags.number("warmUp", 200),
      flags.has("noDataTransfers") || engine.device_name() == "cpu" ? "Disabled" : "Enabled");
  inform("=== Device Information ===\nSelected Device: {}\nCutaway device: {}\n", engine.device_description(),
         engine.device_name());
  inform("\nCutaway version: {}", CUTAWAY_VERSION);
}

Tensor read_raw(const std::string& path, DType dtype, const Ints& shape) {
  const Bytes bytes = read_file(path);
  const size_t expected = product(shape) * byte_size(dtype);
  if (bytes.size == expected) return Tensor(dtype, shape, bytes.data).aligned();
  throw Error(codes::input_shape, "Unexpected file size for input file: {}. It has {} bytes, and {}{} takes {}", path,
              bytes.size, dtype, shape, expected)
      .help("write bare elements of that type, as NumPy's `astype(...).tofile(...)` does");
}

}  // namespace

std::string_view type_word(DType dtype) {
  const auto* found = std::ranges::find(kTypeWords, dtype, &std::pair<std::string_view, DType>::second);
  return found == std::end(kTypeWords) ? long_name(dtype) : found->first;
}

DType file_type(const Flags& flags, std::string_view flag, const std::vector<TensorInfo>& tensors, size_t position) {
  const DType own = tensors[position].type.dtype;
  const std::vector<std::string> entries = flags.list(flag);
  if (entries.empty()) return own;
  if (entries.size() != 1 && entries.size() != tensors.size()) {
    throw Error(codes::usage, "--{} has {} entries for {} tensors", flag, entries.size(), tensors.size())
        .help("give one for each, or one for all");
  }
  const std::vector<std::string_view> parts = split(entries[entries.size() == 1 ? 0 : position], ':');
  const auto* type = std::ranges::find(kTypeWords, parts.front(), &std::pair<std::string_view, DType>::first);
  if (std::ranges::count(split(parts.back(), '+'), "chw") == 0) {
    throw Error(codes::usage, "--{}: the layout `{}` is not supported", flag, parts.back())
        .help("inputs and outputs keep the model's layout: use chw");
  }
  if (parts.size() == 1) return own;
  if (type == std::end(kTypeWords) || (is_float(own) && !is_float(type->second))) {
    throw Error(codes::usage, "--{}: {} cannot be given as `{}`, since Cutaway never invents scales", flag,
                tensors[position].name, parts.front());
  }
  return type->second;
}

Engine set_up_engine(const Flags& flags) {
  check_defaults(flags);
  protect_inputs(flags);
  const std::string device = choose_device(flags);
  const Engine engine = flags.has("loadEngine") ? load(flags, device) : build(flags, device);
  print_settings(flags, engine);
  for (const auto& [flag, tensors] :
       {std::pair{"inputIOFormats", &engine.inputs()}, {"outputIOFormats", &engine.outputs()}}) {
    for (size_t i = 0; i < tensors->size(); ++i) {
      if (file_type(flags, flag, *tensors, i) == (*tensors)[i].type.dtype) continue;
      warn("--{} applies to files only: the engine keeps {} in {}.", flag, (*tensors)[i].name,
           type_word((*tensors)[i].type.dtype));
    }
  }
  if (flags.has("loadEngine")) {
    inform("Loaded engine with size: {:g} MiB\nEngine deserialized in {:g} sec.", mebibytes(flags.path("loadEngine")),
           engine.build_seconds());
    return engine;
  }
  if (flags.has("saveEngine")) {
    engine.save(flags.path("saveEngine"));
    inform("Created engine with size: {:g} MiB", mebibytes(flags.path("saveEngine")));
  }
  inform("Engine built in {:g} sec.", engine.build_seconds());
  return engine;
}

std::vector<Tensor> set_up_inputs(const Flags& flags, const Engine& engine) {
  const std::vector<TensorInfo>& infos = engine.inputs();
  std::vector<Tensor> inputs = engine.random_inputs();
  ProfileRequest request;
  if (flags.has("shapes") || flags.has("loadEngine"))
    request.engine.shapes = read_shapes(flags, infos, /*quietly=*/!flags.has("loadEngine")).run;
  const auto is_as_built = [&](const auto& given) {
    return inputs[input_position(infos, given.first)].shape() == given.second;
  };
  if (!std::ranges::all_of(request.engine.shapes, is_as_built)) {
    Diagnostics notes;
    inputs = engine.in_order(inputs_for(engine.model().value(), request, notes));
  }

  std::vector<std::string> files(inputs.size());
  for (const auto& [name, file] : flags.pairs("loadInputs")) files[input_position(infos, name)] = file;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (files[i].empty()) {
      inform("Using random values for input {}", infos[i].name);
    } else {
      inputs[i] = read_raw(files[i], file_type(flags, "inputIOFormats", infos, i), inputs[i].shape())
                      .converted(inputs[i].dtype());
      inform("Using values loaded from {} for input {}", files[i], infos[i].name);
    }
    inform("Input binding for {} with dimensions {} and type {} is created.", infos[i].name,
           dimensions(inputs[i].shape()), type_word(inputs[i].dtype()));
  }
  return inputs;
}

}  // namespace cutaway::trtexec
