#include "analysis/trtexec/flags.h"

#include <algorithm>

#include "analysis/parse.h"
#include "analysis/trtexec/console.h"
#include "base/codes.h"
#include "base/environment.h"
#include "base/render.h"
#include "report/scan.h"

namespace cutaway::trtexec {
namespace {

enum class Treatment : uint8_t { works, noted, refused };

struct Row {
  Treatment treatment;
  std::string_view names;  // One that takes a value ends in `=`.
  std::string_view remark;
};

constexpr auto works = Treatment::works;
constexpr auto noted = Treatment::noted;
constexpr auto refused = Treatment::refused;

constexpr Row kRows[] = {
    {works, "onnx= loadEngine= saveEngine=", "the model, or an engine of Cutaway's to read or write"},
    {works, "shapes= optShapes= minShapes= maxShapes=",
     "input:1x3x224x224,...; the engine is checked and tuned at min, opt and max, and runs at any size"},
    {works,
     "profile= useProfile=", "the engine is tuned for the one profile that is used, and runs the others' sizes too"},
    {works, "fp16 bf16 best noTF32 stronglyTyped", "the precision; TF32 is on by default, as in TensorRT"},
    {works, "int8", "QuantizeLinear nodes run as the model has them; scales are never invented"},
    {works, "precisionConstraints= layerPrecisions= layerOutputTypes=", "name:fp32 keeps a node in its own type"},
    {works, "inputIOFormats= outputIOFormats=", "the types of the files that are read and written; the layout is chw"},
    {works, "builderOptimizationLevel= noBuilderCache noCompilationCache",
     "how long to tune, and whether to use the cache"},
    {works, "device= useDLACore= allowGPUFallback", "the GPU; there is no DLA, so all of its layers fall back"},
    {works, "skipInference buildOnly", "stop after the build"},
    {works,
     "iterations= duration= warmUp= sleepTime= idleTime=", "how long to run: 10 runs, 3 s and 200 ms by default"},
    {works, "streams= infStreams=", "contexts that run at once, each on a thread"},
    {works, "noDataTransfers includeDataTransfers",
     "whether copies to and from the GPU are timed; they are by default"},
    {works, "loadInputs= dumpOutput exportOutput= dumpRawBindingsToFile",
     "raw input files, and the last run's outputs"},
    {works, "avgRuns= percentile= exportTimes=", "the timing trace"},
    {works, "dumpProfile exportProfile= separateProfileRun", "time by layer, always from a separate run"},
    {works,
     "dumpLayerInfo exportLayerInfo= profilingVerbosity= nvtxMode=", "the layers; detailed unless less is asked for"},
    {works, "markDebug= saveDebugTensors= markUnfusedTensorsAsDebugTensors saveAllDebugTensors=",
     "tensors of one run, outside the timing"},
    {works, "sparsity= batch= maxBatch=", "only their defaults, and --sparsity=enable, which changes nothing"},
    {works, "verbose help", "more detail; this text"},

    {noted, "workspace= memPoolSize= allocationStrategy= useManagedMemory persistentCacheRatio= monitorMemory",
     "Cutaway plans its own memory, with no limit to set"},
    {noted, "explicitBatch explicitPrecision", "it has had no effect since TensorRT 8.2"},
    {noted, "useCudaGraph noCudaGraph", "on a GPU, Cutaway always replays a CUDA graph"},
    {noted, "useSpinWait noSpinWait threads exposeDMA",
     "each stream has a thread, waits as the driver sees fit, and copies in turn"},
    {noted, "timingCacheFile= errorOnTimingCacheMiss",
     "timings are kept in Cutaway's own cache, $CUTAWAY_CACHE_DIR; no such file is read or written"},
    {noted, "calib= calibProfile= minShapesCalib= optShapesCalib= maxShapesCalib= fp8 int4",
     "Cutaway quantises only where the model has QuantizeLinear nodes"},
    {noted,
     "tacticSources= avgTiming= minTiming= heuristic maxTactics= maxAuxStreams= tilingOptimizationLevel= "
     "l2LimitForTiling= preview= "
     "directIO distributiveIndependence decomposableAttentions= nativeInstanceNorm ni pluginInstanceNorm pi",
     "it steers TensorRT's builder; here only --builderOptimizationLevel does"},
    {noted,
     "versionCompatible vc hardwareCompatibilityLevel= useRuntime= leanDLLPath= excludeLeanRuntime tempdir= "
     "tempfileControls= asyncFileReader",
     "a Cutaway engine loads on any device and in any later release, and plans again there"},
    {noted,
     "plugins= staticPlugins= dynamicPlugins= setPluginsToSerialize= ignoreParsedPluginLibs enablePluginOverride",
     "TensorRT's plugins are not loaded, so a model that needs one is refused"},
    {noted, "dumpOptimizationProfile", "one engine runs every size, so there are no profiles to list"},
    {noted, "refit dumpRefit timeRefit timeDeserialize allowWeightStreaming weightStreamingBudget=",
     "weights are part of the engine, and are all loaded at once"},
    {noted, "layerDeviceTypes= uint8AsymmetricQuantizationDLA reportCapabilityDLA adjustForDLA",
     "there is no DLA here; `cutaway check MODEL --dla orin` predicts the placement"},

    {refused, "weightless stripWeights stripAllWeights refitFromOnnx=",
     "an engine always holds its weights; build it again from the new model"},
    {refused, "buildDLAStandalone runtimePlatform= getPlanVersionOnly",
     "Cutaway writes only its own engines; `cutaway inspect FILE` tells the version of one of TensorRT's"},
    {refused, "safe consistency restricted dumpKernelText remoteAutoTuningConfig= safetyPlugins= cpuOnly",
     "Cutaway has no safety-certified runtime"},
    {refused, "deploy= model= output= uff= uffInput= uffNHWC calibOut= dumpLayerTime",
     "it is for Caffe, UFF or TensorRT 5; give an ONNX model"},
    {refused, "loadRefOutputs= refPair= accuracyAlgorithm= atol= rtol= accuracyThreshold=",
     "outputs are not compared here; `cutaway debug MODEL` checks every tensor against a reference"},
    {refused,
     "tuneBuildRoutes= tuneBuildRouteFile= tuningSearch= tuningCacheFile= tuningTimeOut= saveAllEngines dryRun "
     "continue "
     "helpBuildRoute setBuildRoute= tuningResultFile=",
     "build routes are TensorRT's own; every Cutaway build tunes"},
};

struct Known {
  const Row* row = nullptr;
  bool takes_value = false;
};

Known find_flag(std::string_view key) {
  if (!report::skip(key, "--")) return {};
  for (const Row& row : kRows) {
    for (const std::string_view name : split(row.names, ' ')) {
      if (report::before(name, "=") == key) return {&row, name.ends_with('=')};
    }
  }
  return {};
}

[[noreturn]] void throw_invalid(std::string_view name, std::string_view value, const std::string& expected) {
  throw Error(codes::usage, "Invalid value for --{}: `{}`", name, value).help("give {}", expected);
}

}  // namespace

Flags::Flags(const std::vector<std::string>& words) : command_("trtexec " + joined(words, " ")) {
  std::string used_profile = "0";
  for (const std::string& word : words) {
    if (word.starts_with("--useProfile=")) used_profile = report::after(word, "=");
  }
  std::string profile = "0";  // Shape flags belong to the last --profile before them.
  bool has_used_profile = used_profile == profile;
  for (const std::string& word : words) {
    const std::string key = word == "-h" ? "--help" : std::string(report::before(word, "="));
    const std::string value(report::after(word, "="));
    const auto [row, takes_value] = find_flag(key);
    if (row == nullptr) {
      throw Error(codes::usage, "Unknown option: {} {}", key, value)
          .help("flags have the form --key=value; --help lists them");
    }
    if (row->treatment == refused) throw Error(codes::usage, "{} is not supported: {}", key, row->remark);
    if (row->treatment == noted) {
      warn("{} has no effect: {}", key, row->remark);
    } else if (takes_value && value.empty()) {
      throw Error(codes::usage, "{} needs a value", key).help("write {}=VALUE, with no space", key);
    } else if (key == "--profile") {
      profile = value;
      has_used_profile |= profile == used_profile;
    } else if (profile != used_profile && (key == "--minShapes" || key == "--optShapes" || key == "--maxShapes")) {
      warn("{} of profile {} is not tuned for, but the engine runs those sizes too.", key, profile);
    } else if (!values_.emplace(key.substr(2), value).second && takes_value) {
      throw Error(codes::usage, "{} is given twice", key).help("give it once, with commas between its entries");
    }
  }
  if (!has_used_profile && !has("loadEngine")) throw_invalid("useProfile", used_profile, "the number of a --profile");
}

std::string Flags::text(std::string_view name, std::string_view otherwise) const {
  return has(name) ? values_.find(name)->second : std::string(otherwise);
}

std::string Flags::path(std::string_view name) const { return with_home(text(name)); }

double Flags::number(std::string_view name, double otherwise, double least, double most) const {
  const std::optional<double> value = has(name) ? parse_real(text(name)) : otherwise;
  if (!value || *value < least || *value > most)
    throw_invalid(name, text(name), formatted("a number from {:g} to {:g}", least, most));
  return *value;
}

std::string Flags::choice(std::string_view name, const std::vector<std::string_view>& choices) const {
  std::string value = text(name, choices.front());
  if (std::ranges::count(choices, value) == 0) throw_invalid(name, value, "one of " + joined(choices, ", "));
  return value;
}

std::vector<std::string> Flags::list(std::string_view name) const {
  std::vector<std::string> items;
  if (!has(name)) return items;
  for (const std::string_view item : split(values_.find(name)->second, ',')) items.emplace_back(trimmed(item));
  return items;
}

std::vector<std::pair<std::string, std::string>> Flags::pairs(std::string_view name) const {
  std::vector<std::pair<std::string, std::string>> found;
  for (const std::string& entry : list(name)) {
    const size_t quote = entry.starts_with('\'') ? 1 : 0;
    const size_t end = quote > 0 ? entry.find("':", 1) : entry.rfind(':');
    if (end == std::string::npos) throw_invalid(name, entry, "entries of the form name:value");
    found.emplace_back(trimmed(entry.substr(quote, end - quote)), trimmed(entry.substr(end + quote + 1)));
  }
  return found;
}

std::string help_text() {
  std::string text =
      "Cutaway, standing in for trtexec. Usage: trtexec --onnx=FILE | --loadEngine=FILE [--key=value ...]\n";
  for (const auto& [treatment, heading] :
       {std::pair{works, "Flags"}, {noted, "Accepted with a note"}, {refused, "Refused"}}) {
    text += formatted("\n=== {} ===\n", heading);
    for (const Row& row : kRows) {
      if (row.treatment == treatment)
        text += formatted("  --{}\n        {}\n", joined(split(row.names, ' '), " --"), row.remark);
    }
  }
  return text;
}

bool matches(std::string_view pattern, std::string_view name) {
  if (!report::contains(pattern, "*")) return pattern == name;
  return report::skip(name, report::before(pattern, "*")) && name.ends_with(report::after(pattern, "*"));
}

}  // namespace cutaway::trtexec
