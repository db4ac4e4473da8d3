#include "backends/cuda/driver/stream.h"

#include <algorithm>
#include <utility>

#include "base/diagnostic.h"
#include "base/lists.h"

namespace cutaway::cuda {
namespace {

constexpr int kFirstDriverToCaptureOverlap = 12030;
constexpr const char* kNoOverlap = "CUTAWAY_NO_OVERLAP";

class GraphRecording final : public Recording {
 public:
  // Takes the graph over.
  GraphRecording(const Context& context, CUstream stream, CUgraph graph) : context_(context), stream_(stream) {
    const CUresult result = driver().cuGraphInstantiateWithFlags(&executable_, graph, 0);
    driver().cuGraphDestroy(graph);
    check(result, "instantiate a CUDA graph");
  }
  ~GraphRecording() override { context_.enter_quietly().cuGraphExecDestroy(executable_); }
  GraphRecording(const GraphRecording&) = delete;
  GraphRecording& operator=(const GraphRecording&) = delete;

  // Otherwise the first replay would do this, and be slower than the rest.
  void upload() const { check(driver().cuGraphUpload(executable_, stream_), "upload a CUDA graph"); }

  void replay() override { check(context_.enter().cuGraphLaunch(executable_, stream_), "launch a CUDA graph"); }

 private:
  const Context& context_;
  CUstream stream_;
  CUgraphExec executable_ = nullptr;
};

}  // namespace

CudaStream::CudaStream(Context& context)
    : context_(context),
      overlaps_(context.facts().target.architecture >= 90 && !is_switched_on(kNoOverlap)),
      fault_word_(context.take_word()) {
  check(context.enter().cuStreamCreate(&handle_, CU_STREAM_NON_BLOCKING), "create a stream");
}

CudaStream::~CudaStream() {
  const DriverApi& api = context_.enter_quietly();
  api.cuStreamSynchronize(handle_);
  for (CUevent event : events_) api.cuEventDestroy(event);
  if (handover_ != nullptr) api.cuEventDestroy(handover_);
  api.cuStreamDestroy(handle_);
  context_.return_word(fault_word_);
}

CUstream CudaStream::enter() const {
  context_.enter();
  return handle_;
}

bool CudaStream::allows_overlap() const {
  if (!overlaps_ || !capturing_) return overlaps_;
  const DriverApi& api = driver();
  if (api.version < kFirstDriverToCaptureOverlap) return false;

  // In a graph such an edge may only join two kernels, and only the driver knows what a library queued last.
  const std::vector<CUgraphNode> before = last_captured();
  return !before.empty() && std::ranges::all_of(before, [&](CUgraphNode node) {
    CUgraphNodeType type{};
    check(api.cuGraphNodeGetType(node, &type), "query a capture");
    return type == CU_GRAPH_NODE_TYPE_KERNEL;
  });
}

std::vector<CUgraphNode> CudaStream::last_captured() const {
  CUstreamCaptureStatus status{};
  const CUgraphNode* nodes = nullptr;
  size_t count = 0;
  check(driver().capture_info(handle_, &status, nullptr, nullptr, &nodes, &count), "query a capture");
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return {};
  return {nodes, nodes + count};
}

void CudaStream::capture_after(std::vector<CUgraphNode> nodes) {
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  check(driver().set_dependencies(handle_, nodes.data(), nodes.size(), CU_STREAM_SET_CAPTURE_DEPENDENCIES),
        "branch a CUDA graph");
}

void CudaStream::join_single_file() {
  if (!capturing_ || !std::exchange(has_branched_, false) || single_file_.empty()) return;
  append(single_file_, last_captured());
  capture_after(single_file_);
}

void CudaStream::upload(void* device, const void* host, size_t bytes) {
  ensure(!capturing_, "an upload cannot be recorded");
  context_.upload(handle_, static_cast<std::byte*>(device), static_cast<const std::byte*>(host), bytes);
}

void CudaStream::download(void* host, const void* device, size_t bytes) {
  ensure(!capturing_, "a download cannot be recorded");
  if (bytes > 0) check(driver().cuMemcpyDtoHAsync(host, device_pointer(device), bytes, enter()), "copy from the GPU");
  wait();
}

void CudaStream::copy(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  check(driver().cuMemcpyDtoDAsync(device_pointer(to), device_pointer(from), bytes, enter()), "copy on the GPU");
}

void CudaStream::fill(void* device, std::byte value, size_t bytes) {
  if (bytes == 0) return;
  check(driver().cuMemsetD8Async(device_pointer(device), static_cast<unsigned char>(value), bytes, enter()),
        "fill memory on the GPU");
}

void CudaStream::wait() { check(driver().cuStreamSynchronize(enter()), "finish the GPU's work"); }

void CudaStream::order(CUstream first, CUstream second) {
  const DriverApi& api = context_.enter();
  if (handover_ == nullptr) check(api.cuEventCreate(&handover_, CU_EVENT_DISABLE_TIMING), "create an event");
  check(api.cuEventRecord(handover_, first), "record an event");
  check(api.cuStreamWaitEvent(second, handover_, 0), "make one stream wait for another");
}

CUgraph CudaStream::capture(const std::function<void()>& enqueue) {
  // The relaxed mode restricts no other thread, and lets a library set itself up within its first call.
  check(driver().cuStreamBeginCapture(enter(), CU_STREAM_CAPTURE_MODE_RELAXED), "begin a capture");
  capturing_ = true;
  single_file_.clear();
  CUgraph graph = nullptr;
  try {
    enqueue();
  } catch (...) {
    capturing_ = false;
    if (driver().cuStreamEndCapture(handle_, &graph) == CUDA_SUCCESS) driver().cuGraphDestroy(graph);
    throw;
  }
  capturing_ = false;
  check(driver().cuStreamEndCapture(enter(), &graph), "capture a CUDA graph");
  return graph;
}

std::unique_ptr<Recording> CudaStream::record(const std::function<void()>& enqueue) {
  auto recording = std::make_unique<GraphRecording>(context_, handle_, capture(enqueue));
  recording->upload();
  return recording;
}

std::unique_ptr<Recording> CudaStream::record_branches(const std::vector<std::vector<int>>& after,
                                                       const std::function<void(int)>& enqueue) {
  if (is_switched_on(kNoOverlap)) return Stream::record_branches(after, enqueue);
  return record([&] {
    std::vector<std::vector<CUgraphNode>> ends;
    std::vector<bool> is_awaited(after.size());
    for (int index = 0; index < std::ssize(after); ++index) {
      std::vector<CUgraphNode> before;
      for (const int earlier : after[index]) {
        append(before, ends[earlier]);
        is_awaited[earlier] = true;
      }
      if (after[index] != std::vector{index - 1}) {
        capture_after(std::move(before));
        has_branched_ = true;
      }
      enqueue(index);
      ends.push_back(last_captured());
    }
    std::vector<CUgraphNode> leaves;
    for (size_t index = 0; index < after.size(); ++index) {
      if (!is_awaited[index]) append(leaves, ends[index]);
    }
    capture_after(std::move(leaves));
  });
}

void CudaStream::mark(size_t event) {
  const DriverApi& api = context_.enter();
  while (events_.size() <= event) {
    CUevent fresh = nullptr;
    check(api.cuEventCreate(&fresh, CU_EVENT_DEFAULT), "create an event");
    events_.push_back(fresh);
  }
  check(api.cuEventRecord(events_[event], handle_), "record an event");
}

double CudaStream::between(size_t first_event, size_t second_event) const {
  float milliseconds = 0;
  check(driver().elapsed_time(&milliseconds, events_[first_event], events_[second_event]), "read a timer");
  return milliseconds;
}

double CudaStream::time(const std::function<void()>& enqueue) {
  mark(0);
  enqueue();
  mark(1);
  wait();
  return between(0, 1);
}

std::vector<double> CudaStream::time_each(int count, const std::function<void(int)>& enqueue) {
  mark(0);
  for (int index = 0; index < count; ++index) {
    enqueue(index);
    mark(index + 1);
  }
  wait();
  std::vector<double> times(count);
  for (int index = 0; index < count; ++index) times[index] = between(index, index + 1);
  return times;
}

}  // namespace cutaway::cuda
