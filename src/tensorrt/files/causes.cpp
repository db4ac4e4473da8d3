#include "tensorrt/files/causes.h"

#include <algorithm>

#include "report/scan.h"

namespace cutaway::tensorrt {
namespace {

using namespace report;

// The first that matches is taken, so the more particular come first.
constexpr Cause kCauses[] = {
    // Parsing.
    {"No importer registered for op|Plugin not found|could not find plugin|Cannot find plugin",
     "this TensorRT does not know the operator, and finds no plugin for it",
     "the parser looks for a plugin whenever it has no importer, so the message seldom means that a plugin is at fault",
     "export the operator in simpler ones (`cutaway edit MODEL --fix-for tensorrt:VERSION`), upgrade TensorRT, or load "
     "a "
     "plugin of that name, version and namespace with --staticPlugins"},
    {"generated with INT64 weights", "the model has INT64 weights, which TensorRT 8 narrows to INT32",
     "nearly every model gets this warning, and it is not the cause of a later failure",
     "nothing, unless a value is reported as clamped", true},
    {"was clamped", "an INT64 weight was clamped to the range of INT32",
     "that is harmless for the end of a Slice, and wrong for a real value",
     "see whether the model's large integers are only bounds", true},
    {"invalid weights type of Int8", "TensorRT refuses Int8 weights at this node",
     "Int8 constants may only feed QuantizeLinear and DequantizeLinear, and here another node, often an Identity on a "
     "zero point, reads one",
     "fold the constants (`cutaway edit MODEL --fold`), or upgrade TensorRT"},
    {"must be an initializer|is_weights()|must be initializers|must be a constant",
     "a parameter of the node is computed, and TensorRT needs it stored", "it reads this input while it parses",
     "fix the input shapes and fold the constants (`cutaway edit MODEL --fold`)"},
    {"only supports symmetric quantization|shiftIsAllZeros|Non-zero zero point",
     "the model's quantisation has a zero point that is not 0", "TensorRT quantises symmetrically only",
     "quantise again: symmetric, signed, and in QuantizeLinear and DequantizeLinear form"},
    {"Unsupported ONNX data type|does not support UINT8|legalUINT8|convertDtype(",
     "the model uses an element type that this TensorRT lacks",
     "UINT8 is taken only at a network's inputs and outputs, from 8.5 on, and DOUBLE never",
     "cast to float32 or int32 at the input, and export again"},
    {"Failed to parse the ONNX model|Failed to parse ONNX model from file|Failed to open file|Could not open "
     "file|Error parsing text-format|"
     "Input file cannot be found|Failed to import initializer",
     "the ONNX file, or its external weights, cannot be read",
     "the file is missing, cut short or no ONNX model, or its weights are absent or lie above its folder",
     "run `cutaway check MODEL`; keep the weight files beside the model, and parse it by its path"},
    {"IIfConditionalOutputLayer", "the branches of an If give different shapes",
     "TensorRT needs them equal; an exported `squeeze` of a dynamic axis makes such an If",
     "fix the input shapes and fold the If away (`cutaway edit MODEL --fold`), or index in place of `squeeze`"},
    {"applied to shape tensor must have 0 or 1", "a tensor of sizes is reshaped to two axes",
     "up to TensorRT 8.2 such tensors have at most one axis; exported padding does this",
     "fix the input shapes and fold the constants (`cutaway edit MODEL --fold`), or upgrade TensorRT"},
    {"addGridSample|GridSample only|4D GridSample", "TensorRT's GridSample takes 4-D inputs only",
     "this one is 5-D, or has a mode that it lacks", "sample slice by slice in 4-D, or use a plugin"},
    {"MAX_TOPK|addTopK|maximum value allowed (3840)|K exceeds", "the K of a TopK is above TensorRT's limit of 3840",
     "the limit holds in every version", "lower K, or take the top in parts and merge them"},
    {"is_tensor()", "an operand is a constant where this TensorRT needs a computed tensor",
     "old parsers refuse constant operands of Concat and others",
     "fold the constants (`cutaway edit MODEL --fold`), or upgrade TensorRT"},
    {"axis >= 0 && axis < nbDims", "an operator works on the batch axis, which this old TensorRT hides",
     "`view(x.size(0), -1)` is exported so", "export with `flatten(x, 1)`, or upgrade TensorRT"},
    {"tensors.count(input_name)|tensors().count(inputName)", "the node reads a tensor that the parser has not seen",
     "parsers up to TensorRT 7 miss weights that are not listed as inputs, and trip over inputs that are left out",
     "export with `keep_initializers_as_inputs=True` at opset 10 or lower, or upgrade TensorRT"},
    {"only supports networks with an explicit batch|kEXPLICIT_BATCH flag must",
     "the network was made without an explicit batch axis", "the ONNX parser needs one",
     "pass --explicitBatch, or create the network with kEXPLICIT_BATCH"},
    {"not topologically sorted|Failed to sort the model topologically",
     "the model's nodes are out of order, or form a cycle", "the parser reads them once",
     "run `cutaway edit MODEL --sort -o OUT`"},

    // Shapes.
    {"no optimization profile has been defined", "an input has a dynamic size, and the build has no range for it",
     "either no profile was added, or the build was given another config than the one that holds it",
     "pass --minShapes, --optShapes and --maxShapes, or add an optimization profile"},
    {"reshape would change volume|Reshape would change volume|violate shape constraints|reshape changes volume|reshape "
     "wildcard",
     "a Reshape does not fit the input's size",
     "a size of the export's example is frozen into it, though the input is declared dynamic",
     "build at the example's shape, or repair it with `cutaway edit MODEL --dynamic-batch`; `cutaway check MODEL "
     "--shapes ...` names the constant"},
    {"Static model does not take explicit shapes", "shapes were given for a model that has no dynamic axis",
     "trtexec refuses them even if they agree", "drop --shapes and its kin, or export with dynamic axes"},
    {"Cannot find input tensor with name", "a shape flag names an input that the model lacks",
     "names are matched exactly", "`cutaway inspect MODEL` lists the inputs"},
    {"does not satisfy any optimization profiles|profileMaxDims|profileMinDims",
     "an input's shape lies outside the range that the engine was built for",
     "an engine takes only the sizes between its profile's minimum and maximum",
     "build again with a wider --minShapes and --maxShapes"},
    {"broadcast dimensions must be conformable|must have same dimensions or follow broadcast|dimensions not "
     "compatible|kernel weights has count|"
     "must have the same dimensions except|number of kernel weights does not match",
     "the sizes of the node's operands do not fit each other",
     "the model is wrong at these input shapes, in any runtime",
     "`cutaway check MODEL --shapes ...` shows where each size comes from"},

    // Building.
    {"Could not find any implementation for node", "TensorRT has no kernel for the node",
     "every tactic was skipped: for want of workspace, for a clash of types, or by a fault in a plugin or in the "
     "builder",
     "raise the workspace (--memPoolSize=workspace:4096, or --workspace=4096 before 8.4); else cut the graph down to "
     "the node, or try another version"},
    {"issues when converting weights between types|weights are affected by this issue", "some weights do not fit FP16",
     "they become zero or infinite, and the build still passes",
     "find the layers with `cutaway debug MODEL --simulate fp16`, and keep them in FP32 or use BF16", true},
    {"DLA supports only|exceeds the maximum number of DLA",
     "the model falls into more subgraphs than a DLA core can hold", "the rest run on the GPU",
     "`cutaway check MODEL --dla orin` shows which layers split the graph, and what would merge it", true},
    {"not supported on DLA and falling back to GPU is not enabled|GPU fallback is not enabled",
     "a layer cannot run on DLA, and may not fall back to the GPU", "one such layer fails the build",
     "pass --allowGPUFallback; `cutaway check MODEL --dla orin` lists those layers"},
    {"nsupported on DLA|not supported on DLA", "a layer cannot run on DLA, and falls back to the GPU",
     "each such layer splits the DLA's work, and costs two copies",
     "`cutaway check MODEL --dla orin` gives the limit that each one breaks", true},
    {"Cannot create DLA engine", "this machine has no such DLA core",
     "only Jetson Xavier and Orin modules, but not Orin Nano, have one", "drop --useDLACore"},
    {"Calibration failure occurred with no scaling factors|no calibrator", "an INT8 build has no scales",
     "the model has no QuantizeLinear nodes, and no calibrator or cache was given",
     "quantise the model, or pass --calib"},
    {"Some tactics do not have sufficient workspace|insufficient workspace",
     "some tactics were skipped for want of workspace", "the engine may be slower than it could be",
     "raise the workspace: --memPoolSize=workspace:4096, or --workspace=4096 before 8.4", true},
    {"out of memory|OutOfMemory|could not be allocated|std::bad_alloc", "the GPU or the host ran out of memory",
     "a build needs much more than a run",
     "lower --maxShapes or the workspace, and close other programs; on a Jetson, add swap"},

    // Loading and starting.
    {"generated on an incompatible device", "the engine was built for another GPU",
     "an engine fits one compute capability", "build it again on this machine"},
    {"agic tag does not match|magicTag|ersion tag|expecting library version|not compatible with this version of "
     "TensorRT",
     "the file is no engine of this TensorRT version",
     "it is of another version, an ONNX file, damaged, or wrapped as Ultralytics does",
     "`cutaway inspect FILE` tells what it is; build it again with the version that runs it"},
    {"Unknown option", "this trtexec does not know an option",
     "10.0 removed --workspace, --explicitBatch and --buildOnly, and 11.0 removed --fp16, --int8 and --best; a value "
     "needs `=`, not a space",
     "use --memPoolSize=workspace:N and --skipInference; for 11, convert the model itself (`cutaway edit MODEL "
     "--fp16`)"},
    {"Model missing or format not recognized", "trtexec was given no model", "it takes only the form --onnx=FILE",
     "pass --onnx=FILE or --loadEngine=FILE"},
    {"Unable to open library|Could not load plugin library|error while loading shared libraries",
     "a shared library cannot be loaded", "it, or one that it needs, is not on the loader's path",
     "add its folder to LD_LIBRARY_PATH; `ldd` shows what it lacks"},
    {"driver version is insufficient|no CUDA-capable device|CUDA initialization failure", "CUDA cannot start",
     "there is no GPU in sight, or the driver is older than this TensorRT needs",
     "check `nvidia-smi`; start a container with `--gpus all`"},
    {"Unsupported SM|is not supported by this TensorRT release", "this TensorRT does not support the GPU",
     "each release covers a range of generations", "use a release that lists this GPU's compute capability"},
    {"Unexpected file size for input file", "an input file has the wrong size",
     "--loadInputs takes bare bytes in the input's own type, with no .npy header",
     "write it with NumPy's `astype(...).tofile(...)`"},
    {"illegal memory access", "a kernel faulted on the GPU",
     "a plugin, a buffer that is too small, or random indices can do that",
     "give real inputs with --loadInputs, and run under compute-sanitizer"},
    {"Network must have at least one output", "the network is empty",
     "parsing failed earlier, and its result was ignored",
     "read the parser's first error, or run `cutaway check MODEL --target tensorrt:VERSION`"},
    {"Assertion `|Segmentation fault|core dumped", "TensorRT crashed", "that is a fault in TensorRT or in a plugin",
     "try another version or --builderOptimizationLevel=1, and cut the model down with `cutaway edit`"},
};

constexpr Text kConsequences =
    "Failed to parse onnx file|Parsing model failed|Failed to create engine|Engine set up failed|Engine creation "
    "failed|"
    "Engine could not be created|Building engine failed|Inference set up failed|Error occurred during inference|"
    "Engine deserialization failed|Assertion engine != nullptr failed";

bool has_phrase(Text message, Text phrases) {
  for (; !phrases.empty(); phrases = after(phrases, "|")) {
    if (contains(message, before(phrases, "|"))) return true;
  }
  return false;
}

}  // namespace

const Cause* find_cause(std::string_view message) {
  const auto* found =
      std::ranges::find_if(kCauses, [&](const Cause& cause) { return has_phrase(message, cause.phrases); });
  return found == std::end(kCauses) ? nullptr : found;
}

bool is_consequence(std::string_view message) { return has_phrase(message, kConsequences); }

}  // namespace cutaway::tensorrt
