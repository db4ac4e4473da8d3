#include "backends/cuda/driver/context.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "backends/cuda/driver/callers_context.h"
#include "base/codes.h"
#include "base/log.h"

namespace cutaway::cuda {
namespace {

constexpr size_t kStageBytes = size_t{1} << 20;
constexpr size_t kEnoughStages = 4;  // In flight. More would not keep the bus any busier.
constexpr size_t kWordsInPage = 1024;

int attribute_of(CUdevice device, CUdevice_attribute attribute) {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, attribute, device), "query the GPU");
  return value;
}

}  // namespace

int device_count() {
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "count the GPUs");
  return count;
}

DeviceFacts facts_of(int index) {
  const int count = device_count();
  if (index < 0 || index >= count) {
    throw Error(codes::no_device, "there is no GPU {}: the driver offers {}", index, count)
        .help("GPUs are numbered from 0, and `cutaway doctor` lists them");
  }
  DeviceFacts facts;
  std::array<char, 256> name{};
  check(driver().cuDeviceGet(&facts.device, index), "query the GPU");
  check(driver().cuDeviceGetName(name.data(), name.size() - 1, facts.device), "query the GPU");
  check(driver().cuDeviceTotalMem(&facts.memory_bytes, facts.device), "query the GPU");
  facts.name = name.data();
  facts.target.architecture = 10 * attribute_of(facts.device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                              attribute_of(facts.device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  facts.target.multiprocessors = attribute_of(facts.device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  facts.target.shared_bytes = attribute_of(facts.device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  return facts;
}

Context& Context::of(int index) {
  static std::mutex mutex;
  static auto& contexts = *new std::map<int, Context*>;
  const std::lock_guard lock(mutex);
  Context*& context = contexts[index];
  if (context == nullptr) context = new Context(index);
  return *context;
}

Context::Context(int index) : index_(index), facts_(facts_of(index)) {
  const Stopwatch stopwatch;
  check(driver().cuDevicePrimaryCtxRetain(&handle_, facts_.device), formatted("start GPU {}", index));
  log_detail("started {} (sm_{}) in {:.2f} s", facts_.name, facts_.target.architecture, stopwatch.seconds());
}

const DriverApi& Context::enter() const {
  CallersContext::remember();
  check(driver().cuCtxSetCurrent(handle_), "select the GPU");
  return driver();
}

const DriverApi& Context::enter_quietly() const noexcept {
  CallersContext::remember();
  driver().cuCtxSetCurrent(handle_);
  return driver();
}

void* Context::allocate_pinned(size_t bytes) const {
  void* memory = nullptr;
  check(enter().cuMemHostAlloc(&memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP), "pin host memory");
  return memory;
}

int32_t* Context::take_word() {
  const std::lock_guard lock(mutex_);
  if (free_words_.empty()) {
    auto* page = static_cast<int32_t*>(allocate_pinned(kWordsInPage * sizeof(int32_t)));
    for (size_t i = 0; i < kWordsInPage; ++i) free_words_.push_back(page + i);
  }
  int32_t* word = free_words_.back();
  free_words_.pop_back();
  *word = 0;
  return word;
}

void Context::return_word(int32_t* word) {
  const std::lock_guard lock(mutex_);
  free_words_.push_back(word);
}

Context::Stage Context::take_stage() {
  std::unique_lock lock(mutex_);
  Stage stage;
  if (stages_.size() >= kEnoughStages ||
      (!stages_.empty() && driver().cuEventQuery(stages_.front().emptied) == CUDA_SUCCESS)) {
    stage = stages_.front();
    stages_.pop_front();
    lock.unlock();
    check(driver().cuEventSynchronize(stage.emptied), "copy to the GPU");
    return stage;
  }
  lock.unlock();
  stage.memory = allocate_pinned(kStageBytes);
  check(driver().cuEventCreate(&stage.emptied, CU_EVENT_DISABLE_TIMING), "create an event");
  return stage;
}

void Context::return_stage(Stage stage) {
  const std::lock_guard lock(mutex_);
  stages_.push_back(stage);
}

void Context::upload(CUstream stream, std::byte* device, const std::byte* host, size_t bytes) {
  const DriverApi& api = enter();
  for (size_t done = 0; done < bytes; done += kStageBytes) {
    const size_t piece = std::min(kStageBytes, bytes - done);
    const Stage stage = take_stage();
    std::memcpy(stage.memory, host + done, piece);
    CUresult result = api.cuMemcpyHtoDAsync(device_pointer(device + done), stage.memory, piece, stream);
    if (result == CUDA_SUCCESS) result = api.cuEventRecord(stage.emptied, stream);
    return_stage(stage);
    check(result, "copy to the GPU");
  }
}

}  // namespace cutaway::cuda
