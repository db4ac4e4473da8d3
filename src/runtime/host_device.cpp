#include "runtime/host_device.h"

#include <atomic>
#include <cstring>

#include "base/log.h"
#include "base/tensor.h"

namespace cutaway {
namespace {

class HostStream final : public Stream {
 public:
  void upload(void* device, const void* host, size_t bytes) override { copy(device, host, bytes); }
  void download(void* host, const void* device, size_t bytes) override { copy(host, device, bytes); }
  void copy(void* to, const void* from, size_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void fill(void* device, std::byte value, size_t bytes) override {
    if (bytes > 0) std::memset(device, static_cast<int>(value), bytes);
  }
  void wait() override {}

  std::unique_ptr<Recording> record(const std::function<void()>& /*enqueue*/) override { return nullptr; }

  double time(const std::function<void()>& enqueue) override {
    const Stopwatch stopwatch;
    enqueue();
    return stopwatch.seconds() * 1e3;
  }

  int32_t* fault_word() override { return &fault_; }

 private:
  int32_t fault_ = 0;
};

class HostDevice final : public Device {
 public:
  HostDevice(std::string name, std::string description)
      : name_(std::move(name)), description_(std::move(description)) {}

  std::string name() const override { return name_; }
  std::string description() const override { return description_; }
  bool is_host() const override { return true; }

  Memory allocate(size_t bytes) override {
    Memory memory = allocate_host(bytes);
    const size_t now = usage_->now += bytes;
    for (size_t peak = usage_->peak; peak < now && !usage_->peak.compare_exchange_weak(peak, now);) {
    }
    return {memory.get(), [memory, usage = usage_, bytes](std::byte* /*address*/) mutable {
              memory.reset();
              usage->now -= bytes;
            }};
  }

  size_t peak_bytes() const override { return usage_->peak; }
  std::unique_ptr<Stream> create_stream() override { return std::make_unique<HostStream>(); }

 private:
  struct Usage {
    std::atomic<size_t> now = 0;
    std::atomic<size_t> peak = 0;
  };

  std::string name_;
  std::string description_;
  std::shared_ptr<Usage> usage_ = std::make_shared<Usage>();
};

}  // namespace

std::unique_ptr<Device> make_host_device(std::string name, std::string description) {
  return std::make_unique<HostDevice>(std::move(name), std::move(description));
}

}  // namespace cutaway
