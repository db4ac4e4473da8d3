#include <algorithm>
#include <array>

#include "backends/cuda/driver/stream.h"
#include "backends/cuda/libraries/cudnn_graph.h"
#include "base/hash.h"
#include "base/log.h"

// The attribute that gives a plan its handle is deprecated, but its successor is not in every cuDNN 9.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace cutaway::cuda {
namespace {

constexpr size_t kMostConfigurations = 64;
constexpr int64_t kMostWorkspace = int64_t{256} << 20;
constexpr std::string_view kRefused = "refused";

int64_t workspace_of(const Descriptor& plan) {
  int64_t bytes = 0;
  plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, &bytes, 1);
  return bytes;
}

Descriptor empty_plan(const CudnnHandle& handle) {
  return Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
      .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle.get());
}

bool is_exact(const Descriptor& configuration, bool may_use_tensor_cores) {
  const auto engine = configuration.get_all(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1);
  if (engine.empty()) return false;
  std::array<cudnnBackendNumericalNote_t, 32> notes{};
  const int64_t count =
      engine[0].get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, notes.data(), notes.size());
  return std::none_of(notes.begin(), notes.begin() + count, [&](cudnnBackendNumericalNote_t note) {
    return note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC || note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
           note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION || note == CUDNN_NUMERICAL_NOTE_FFT ||
           note == CUDNN_NUMERICAL_NOTE_WINOGRAD || (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && !may_use_tensor_cores);
  });
}

std::vector<Descriptor> ranked_configurations(const Descriptor& operations, cudnnBackendHeurMode_t mode) {
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, operations)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (!heuristic.is_accepted()) return {};
  return heuristic.get_all(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, kMostConfigurations);
}

std::optional<Descriptor> make_plan(const CudnnGraph& graph, const Call& call, bool tf32, const CudnnHandle& handle) {
  Descriptor operations(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  operations.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, graph.operations())
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle.get());
  if (!operations.is_accepted()) return std::nullopt;

  int to_pass_over = call.choice;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& configuration : ranked_configurations(operations, mode)) {
      if (!is_exact(configuration, tf32 || is_half(call.operands[0].dtype)) || to_pass_over-- > 0) continue;
      Descriptor plan = empty_plan(handle).set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
      if (plan.is_accepted() && workspace_of(plan) <= kMostWorkspace) return plan;
    }
  }
  return std::nullopt;
}

// It holds the kernels that cuDNN compiled. Empty where an engine cannot be stored.
std::string stored(const Descriptor& plan) {
  constexpr auto kName = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
  std::string json(plan.get(kName, CUDNN_TYPE_CHAR, nullptr, 0), '\0');
  if (json.empty() || plan.get(kName, CUDNN_TYPE_CHAR, json.data(), json.size()) == 0) return "";
  return json;
}

std::optional<Descriptor> restored(const std::string& json, const CudnnHandle& handle) {
  if (json.empty()) return std::nullopt;
  try {
    return empty_plan(handle)
        .set(CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, json.data(), json.size())
        .finalise();
  } catch (const Error& error) {
    log_detail("planning again, since {}", error.what());
    return std::nullopt;
  }
}

std::string plan_key(const Call& call, const LibrarySettings& settings) {
  const SimpleEpilogue& epilogue = call.epilogue;
  const auto [low, high] = epilogue.clamp.value_or(std::pair(0.0, 0.0));
  std::string text =
      formatted("cudnn {} for cutaway {} on {}, tf32 {}: {} to {}{}, {} {} {} {} {}, choice {}",
                cudnn().cudnnGetVersion(), CUTAWAY_VERSION, settings.gpu.description(), settings.tf32, call.anchor,
                call.result_dtype, call.result_shape, epilogue.bias.has_value(), epilogue.residual.has_value(),
                epilogue.activation.value_or(Fn::add), low, high, call.choice);
  for (const View& view : call.operands) text += formatted(", {}{} by {}", view.dtype, view.sizes, view.strides);
  return digest(text);
}

std::optional<Descriptor> plan_for(const CudnnGraph& graph, const Call& call, const LibrarySettings& settings) {
  const CudnnHandle handle(settings.gpu.index());
  if (!settings.code_cache) return make_plan(graph, call, settings.tf32, handle);
  std::optional<Descriptor> plan;
  const std::string json = settings.code_cache->get(plan_key(call, settings), [&] {
    plan = make_plan(graph, call, settings.tf32, handle);
    return plan ? stored(*plan) : std::string(kRefused);
  });
  if (plan || json == kRefused) return plan;
  plan = restored(json, handle);
  return plan ? plan : make_plan(graph, call, settings.tf32, handle);
}

class CudnnStep final : public Step {
 public:
  CudnnStep(Descriptor plan, std::vector<Binding> bindings, int gpu_index)
      : plan_(std::move(plan)),
        bindings_(std::move(bindings)),
        gpu_index_(gpu_index),
        workspace_(workspace_of(plan_)) {}
  ~CudnnStep() override { Context::of(gpu_index_).enter_quietly(); }  // The plan unloads its kernels from it.

  void run(const Launch& launch) const override {
    Ints ids;
    std::vector<const void*> addresses;
    for (const Binding& binding : bindings_) {
      ids.push_back(binding.id);
      addresses.push_back(address_of(binding, launch));
    }
    Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, static_cast<const void*>(addresses.data()),
             addresses.size())
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, launch.workspace)
        .finalise();

    CudaStream& stream = CudaStream::from(launch.stream);
    cudnnHandle_t handle = handle_of(stream);
    const std::lock_guard lock(mutex_);
    stream.in_single_file([&] { check(cudnn().cudnnBackendExecute(handle, plan_.raw(), pack.raw()), "run a plan"); });
  }

  size_t workspace_bytes() const override { return workspace_; }

 private:
  // A handle has streams and scratch memory of its own, which must not serve two streams or branches at once.
  cudnnHandle_t handle_of(CudaStream& stream) const {
    CUstream queue = stream.enter();
    if (!stream.cudnn_handle) {
      const auto fresh = std::make_shared<CudnnHandle>(gpu_index_);
      check(cudnn().cudnnSetStream(fresh->get(), queue), "use a stream");
      stream.cudnn_handle = fresh;
    }
    return static_cast<const CudnnHandle*>(stream.cudnn_handle.get())->get();
  }

  static const void* address_of(const Binding& binding, const Launch& launch) {
    if (binding.scalar) return &*binding.scalar;
    if (binding.input < 0) return launch.outputs[0];
    return static_cast<std::byte*>(launch.inputs[binding.input]) + binding.offset_bytes;
  }

  mutable std::mutex mutex_;  // Some engines keep their arguments in the plan.
  Descriptor plan_;
  std::vector<Binding> bindings_;
  int gpu_index_;
  size_t workspace_;
};

}  // namespace

std::unique_ptr<Step> cudnn_step(const CudnnGraph& graph, const Call& call, const LibrarySettings& settings) {
  std::optional<Descriptor> plan = plan_for(graph, call, settings);
  if (!plan) return nullptr;
  return std::make_unique<CudnnStep>(std::move(*plan), graph.bindings(), settings.gpu.index());
}

}  // namespace cutaway::cuda
