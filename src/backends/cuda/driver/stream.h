#pragma once

#include <vector>

#include "backends/cuda/driver/context.h"
#include "runtime/device.h"

namespace cutaway::cuda {

// It does not synchronise with CUDA's default stream, nor so with other users of the GPU in this process.
class CudaStream final : public Stream {
 public:
  explicit CudaStream(Context& context);
  ~CudaStream() override;
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;

  // Every stream that a CUDA step is given is one of these.
  static CudaStream& from(Stream& stream) { return static_cast<CudaStream&>(stream); }

  CUstream enter() const;  // Makes its context current, for a launch or a library's call.

  // Whether the next kernel may be allowed to start before the work ahead of it ends.
  bool allows_overlap() const;

  // What `enqueue` issues waits for what the last such call issued, even if that was in another branch of a graph.
  template <class Enqueue>
  void in_single_file(const Enqueue& enqueue) {
    join_single_file();
    enqueue();
    if (capturing_) single_file_ = last_captured();
  }

  std::shared_ptr<void> cudnn_handle;  // Set by the first cuDNN step that runs here.

  void upload(void* device, const void* host, size_t bytes) override;
  void download(void* host, const void* device, size_t bytes) override;
  void copy(void* to, const void* from, size_t bytes) override;
  void fill(void* device, std::byte value, size_t bytes) override;
  void wait() override;
  std::unique_ptr<Recording> record(const std::function<void()>& enqueue) override;
  std::unique_ptr<Recording> record_branches(const std::vector<std::vector<int>>& after,
                                             const std::function<void(int)>& enqueue) override;
  double time(const std::function<void()>& enqueue) override;
  std::vector<double> time_each(int count, const std::function<void(int)>& enqueue) override;
  int32_t* fault_word() override { return fault_word_; }
  void* handle() override { return enter(); }
  void follow(void* other) override { order(static_cast<CUstream>(other), handle_); }
  void precede(void* other) override { order(handle_, static_cast<CUstream>(other)); }

 private:
  void order(CUstream first, CUstream second);
  CUgraph capture(const std::function<void()>& enqueue);
  std::vector<CUgraphNode> last_captured() const;  // The nodes that the next one will wait for.
  void capture_after(std::vector<CUgraphNode> nodes);
  void join_single_file();
  void mark(size_t event);
  double between(size_t first_event, size_t second_event) const;

  Context& context_;
  const bool overlaps_;
  int32_t* fault_word_;
  CUstream handle_ = nullptr;
  std::vector<CUevent> events_;
  CUevent handover_ = nullptr;
  bool capturing_ = false;
  std::vector<CUgraphNode> single_file_;  // Its end, in the present capture.
  bool has_branched_ = false;             // Since then.
};

}  // namespace cutaway::cuda
