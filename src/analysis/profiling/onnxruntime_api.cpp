#include "analysis/profiling/onnxruntime_api.h"

#include <dlfcn.h>

#include <array>

#include "backends/cuda/driver/shared_library.h"
#include "base/codes.h"
#include "base/environment.h"
#include "base/log.h"
#include "onnx/syntax.h"

namespace cutaway {
namespace {

// Positions in `OrtApi`, which is a table of functions that only ever grows. Version 11 came with release 1.11.
constexpr uint32_t kApiVersion = 11;
enum Entry : uint8_t {
  kGetErrorMessage = 2,
  kCreateEnv = 3,
  kDisableTelemetryEvents = 6,
  kCreateSession = 7,
  kRun = 9,
  kCreateSessionOptions = 10,
  kEnableProfiling = 14,
  kSetIntraOpNumThreads = 24,
  kCreateTensorWithData = 49,
  kCreateCpuMemoryInfo = 69,
  kAllocatorFree = 76,
  kGetDefaultAllocator = 78,
  kReleaseStatus = 93,
  kReleaseMemoryInfo = 94,
  kReleaseSession = 95,
  kReleaseValue = 96,
  kReleaseSessionOptions = 100,
  kSessionEndProfiling = 110,
  kAppendCudaProvider = 204,
  kCreateCudaOptions = 205,
  kUpdateCudaOptions = 206,
  kReleaseCudaOptions = 208,
};
constexpr int kLogWarnings = 2;

struct ApiBase {
  void* const* (*get_api)(uint32_t version);
  const char* (*get_version)();
};

struct Api {
  std::string path;
  std::string version;
  void* const* table = nullptr;

  template <class Function>
  Function* at(Entry entry) const {
    return reinterpret_cast<Function*>(table[entry]);
  }

  // The arguments must have the very types of the C declaration.
  template <class... Args>
  void call(Entry entry, Args... arguments) const {
    void* status = at<void*(Args...)>(entry)(arguments...);
    if (status == nullptr) return;
    const std::string message = at<const char*(void*)>(kGetErrorMessage)(status);
    at<void(void*)>(kReleaseStatus)(status);
    if (entry >= kAppendCudaProvider) {
      throw Error(codes::no_device, "ONNX Runtime cannot use the GPU: {}", message)
          .note("it was loaded from {}", path)
          .help("run `pip install onnxruntime-gpu` in place of `onnxruntime`, or use `--device cpu`");
    }
    throw Error(codes::runtime_failure, "ONNX Runtime {} failed: {}", version, message)
        .help("`cutaway check MODEL` may say more");
  }

  std::unique_ptr<void, void (*)(void*)> own(void* object, Entry release) const {
    return {object, at<void(void*)>(release)};
  }
};

std::vector<std::string> candidates() {
  if (const std::string chosen = environment("CUTAWAY_ONNXRUNTIME"); !chosen.empty()) return {chosen};
  std::vector<std::string> paths;
  for (const std::string& packages : cuda::package_folders()) {
    for (const std::string& path : cuda::files_matching(packages + "/onnxruntime/capi/libonnxruntime.so*"))
      paths.push_back(path);
  }
  paths.insert(paths.end(), {"libonnxruntime.so.1", "libonnxruntime.so"});
  return paths;
}

Api load() {
  Error error = Error(codes::missing_library, "cannot find ONNX Runtime's library, libonnxruntime.so")
                    .help("run `pip install onnxruntime`, or set CUTAWAY_ONNXRUNTIME to the library's path");
  for (const std::string& path : candidates()) {
    void* library = dlopen(path.c_str(), RTLD_NOW);
    const auto get_base =
        library == nullptr ? nullptr : reinterpret_cast<const ApiBase* (*)()>(dlsym(library, "OrtGetApiBase"));
    void* const* table = get_base == nullptr ? nullptr : get_base()->get_api(kApiVersion);
    if (table != nullptr) {
      log_detail("loaded ONNX Runtime {} from {}", get_base()->get_version(), path);
      return {path, get_base()->get_version(), table};
    }
    error.primary().notes.push_back(get_base == nullptr ? dlerror() : path + " is older than release 1.11");
  }
  throw std::move(error);
}

const Api& api() {
  static const Api loaded = load();
  return loaded;
}

void* environment() {
  static void* const shared = [] {
    void* made = nullptr;
    api().call(kCreateEnv, kLogWarnings, "cutaway", &made);
    api().call(kDisableTelemetryEvents, made);
    return made;
  }();
  return shared;
}

void add_gpu(void* settings, int index, bool tf32) {
  void* raw = nullptr;
  api().call(kCreateCudaOptions, &raw);
  const auto provider = api().own(raw, kReleaseCudaOptions);
  // One call for all, since each puts the options that it does not name back to their defaults.
  const std::string device = std::to_string(index);
  const std::array keys{"device_id", "use_tf32"};
  const std::array values{device.c_str(), "0"};
  api().call(kUpdateCudaOptions, provider.get(), keys.data(), values.data(), size_t{tf32 ? 1U : 2U});
  api().call(kAppendCudaProvider, settings, provider.get());
}

}  // namespace

std::string OrtSession::version() { return api().version; }
std::string OrtSession::library_path() { return api().path; }

OrtSession::OrtSession(const std::string& model_path, const Options& options) {
  void* const shared = environment();
  void* raw = nullptr;
  api().call(kCreateSessionOptions, &raw);
  const Handle settings = api().own(raw, kReleaseSessionOptions);
  api().call(kSetIntraOpNumThreads, settings.get(), options.threads);
  if (!options.profile_prefix.empty()) api().call(kEnableProfiling, settings.get(), options.profile_prefix.c_str());
  if (options.gpu) add_gpu(settings.get(), *options.gpu, options.tf32);
  api().call(kCreateSession, shared, model_path.c_str(), settings.get(), &raw);
  session_ = api().own(raw, kReleaseSession);
}

void OrtSession::set_inputs(NamedTensors inputs, std::vector<std::string> output_names) {
  inputs_ = std::move(inputs);
  output_names_ = std::move(output_names);
  void* raw = nullptr;
  api().call(kCreateCpuMemoryInfo, /*allocator=*/0, /*memory=*/0, &raw);
  const Handle host = api().own(raw, kReleaseMemoryInfo);
  for (auto& [name, tensor] : inputs_) {
    tensor = tensor.aligned();
    api().call(kCreateTensorWithData, host.get(), tensor.data(), tensor.bytes(), tensor.shape().data(),
               tensor.shape().size(), dtype_to_onnx(tensor.dtype()), &raw);
    values_.push_back(api().own(raw, kReleaseValue));
  }
}

void OrtSession::run() {
  std::vector<const char*> input_names, output_names;
  std::vector<void*> inputs, outputs(output_names_.size());
  for (const auto& [name, tensor] : inputs_) input_names.push_back(name.c_str());
  for (const Handle& value : values_) inputs.push_back(value.get());
  for (const std::string& name : output_names_) output_names.push_back(name.c_str());
  api().call(kRun, session_.get(), static_cast<void*>(nullptr), input_names.data(), inputs.data(), inputs.size(),
             output_names.data(), outputs.size(), outputs.data());
  for (void* output : outputs) api().own(output, kReleaseValue);
}

std::string OrtSession::end_profiling() {
  void* allocator = nullptr;
  char* text = nullptr;
  api().call(kGetDefaultAllocator, &allocator);
  api().call(kSessionEndProfiling, session_.get(), allocator, &text);
  std::string path = text;
  api().call(kAllocatorFree, allocator, static_cast<void*>(text));
  return path;
}

}  // namespace cutaway
