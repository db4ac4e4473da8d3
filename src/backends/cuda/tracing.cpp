#include "backends/cuda/tracing.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

#include "backends/cuda/driver/api.h"
#include "base/codes.h"
#include "base/log.h"

namespace cutaway::cuda {
namespace {

// CUPTI gives its kernel record a new name in most releases, but has only ever added fields at its end.
struct KernelRecord {
  uint32_t kind;
  std::array<std::byte, 12> configuration;
  uint64_t start_ns;
  uint64_t end_ns;
  std::array<std::byte, 60> launch_shape;
  uint32_t correlation;
  int64_t grid;
  const char* name;
  std::array<std::byte, 32> submission;
  uint64_t graph_node;
};
static_assert(offsetof(KernelRecord, name) == 104 && offsetof(KernelRecord, graph_node) == 144);

constexpr uint32_t kConcurrentKernel = 10;
constexpr uint32_t kForcedFlush = 1;
constexpr size_t kBufferBytes = size_t{4} << 20;

struct Cupti {
  using Request = void (*)(uint8_t** buffer, size_t* bytes, size_t* most_records);
  using Complete = void (*)(CUcontext, uint32_t stream, uint8_t* buffer, size_t bytes, size_t used);

  SharedLibrary library;
  int (*register_callbacks)(Request, Complete) =
      library.function<decltype(register_callbacks)>("cuptiActivityRegisterCallbacks");
  int (*enable)(uint32_t kind) = library.function<decltype(enable)>("cuptiActivityEnable");
  int (*disable)(uint32_t kind) = library.function<decltype(disable)>("cuptiActivityDisable");
  int (*flush)(uint32_t flags) = library.function<decltype(flush)>("cuptiActivityFlushAll");
  int (*next_record)(uint8_t* buffer, size_t used,
                     KernelRecord** record) = library.function<decltype(next_record)>("cuptiActivityGetNextRecord");
  int (*describe)(int result, const char** text) = library.function<decltype(describe)>("cuptiGetResultString");

  std::mutex mutex = {};  // Buffers come back on a thread of CUPTI's.
  std::vector<TracedKernel> kernels = {};

  void check(int result) const {
    if (result == 0) return;
    const char* text = "an unknown error";
    describe(result, &text);
    throw Error(codes::device_failure, "CUPTI failed: {}", text).note("it was loaded from {}", library.path());
  }
};

Cupti& cupti() {
  const char* package = usable_cuda_versions().front() == 12 ? "nvidia-cuda-cupti-cu12" : "'nvidia-cuda-cupti==13.*'";
  static Cupti& api =
      *new Cupti{SharedLibrary({"CUPTI", usable_sonames("libcupti.so"), formatted("run `pip install {}`", package)})};
  return api;
}

std::string readable(const char* symbol) {
  if (symbol == nullptr) return "";
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  return name && symbol[0] == '_' ? name.get() : symbol;
}

// In a graph, the driver runs some copies and fills as kernels of its own, such as `memcpy32_post` and `memset32`.
bool is_drivers(std::string_view name) { return name.starts_with("memcpy") || name.starts_with("memset"); }

void give_buffer(uint8_t** buffer, size_t* bytes, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(std::calloc(1, kBufferBytes));
  *bytes = *buffer != nullptr ? kBufferBytes : 0;
  *most_records = 0;
}

void take_buffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*bytes*/, size_t used) {
  Cupti& api = cupti();
  const std::lock_guard lock(api.mutex);
  for (KernelRecord* record = nullptr; used > 0 && api.next_record(buffer, used, &record) == 0;) {
    if (record->kind != kConcurrentKernel) continue;
    TracedKernel kernel{
        readable(record->name), record->start_ns, record->end_ns, {record->correlation, record->graph_node}};
    if (!is_drivers(kernel.name)) api.kernels.push_back(std::move(kernel));
  }
  std::free(buffer);
}

struct Nvtx {
  SharedLibrary library;
  int (*push)(const char*) = library.function<decltype(push)>("nvtxRangePushA");
  int (*pop)() = library.function<decltype(pop)>("nvtxRangePop");
};

const std::optional<Nvtx>& nvtx() {
  static const std::optional<Nvtx> api = []() -> std::optional<Nvtx> {
    if (std::getenv("NVTX_INJECTION64_PATH") == nullptr) return std::nullopt;
    try {
      return Nvtx{
          SharedLibrary({"NVTX", {"libnvtx3interop.so.1", "libnvToolsExt.so.1"}, "run `pip install nvidia-nvtx`"})};
    } catch (const Error& error) {
      log_detail("there will be no NVTX ranges: {}", error.what());
      return std::nullopt;
    }
  }();
  return api;
}

}  // namespace

KernelTrace::KernelTrace() {
  cupti().check(cupti().register_callbacks(give_buffer, take_buffer));
  cupti().check(cupti().enable(kConcurrentKernel));
}

KernelTrace::~KernelTrace() {
  cupti().disable(kConcurrentKernel);
  cupti().flush(kForcedFlush);
  const std::lock_guard lock(cupti().mutex);
  cupti().kernels.clear();
}

std::vector<TracedKernel> KernelTrace::take() {
  Cupti& api = cupti();
  api.check(api.flush(kForcedFlush));
  const std::lock_guard lock(api.mutex);
  std::ranges::stable_sort(api.kernels, {}, &TracedKernel::position);
  return std::exchange(api.kernels, {});
}

void push_range(const std::string& name) {
  if (nvtx()) nvtx()->push(name.c_str());
}

void pop_range() {
  if (nvtx()) nvtx()->pop();
}

}  // namespace cutaway::cuda
