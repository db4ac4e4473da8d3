#pragma once

#include <cstring>
#include <deque>

#include "base/codes.h"
#include "base/diagnostic.h"
#include "runtime/host_device.h"

// A device that behaves as a GPU does: work is done only when the host waits, it can be recorded, and a recording must
// not wait. Its clock counts what the work says it costs, so that tests of timing are exact.
namespace cutaway {

class QueueingStream : public Stream {
 public:
  static constexpr double kEventMs = 0.004;

  void enqueue(double milliseconds, std::function<void()> work) {
    (capture_ ? *capture_ : queue_).emplace_back([this, milliseconds, work = std::move(work)] {
      clock_ += milliseconds;
      work();
    });
  }

  void upload(void* device, const void* host, size_t bytes) override {
    enqueue(0, [device, text = std::string(static_cast<const char*>(host), bytes)] {
      text.copy(static_cast<char*>(device), text.size());
    });
  }
  void download(void* host, const void* device, size_t bytes) override {
    copy(host, device, bytes);
    wait();
  }
  void copy(void* to, const void* from, size_t bytes) override {
    enqueue(0, [=] { std::memcpy(to, from, bytes); });
  }
  void fill(void* device, std::byte value, size_t bytes) override {
    enqueue(0, [=] { std::memset(device, static_cast<int>(value), bytes); });
  }
  void wait() override {
    ensure(!capture_, "a recording waits");
    for (const auto& work : std::exchange(queue_, {})) work();
  }

  std::unique_ptr<Recording> record(const std::function<void()>& issue) override {
    auto recording = std::make_unique<Replay>(*this);
    capture_ = &recording->work;
    issue();
    capture_ = nullptr;
    return recording;
  }
  double time(const std::function<void()>& issue) override {
    wait();
    clock_ = kEventMs;
    issue();
    wait();
    return clock_;
  }
  int32_t* fault_word() override { return &fault_; }

 private:
  using Queue = std::deque<std::function<void()>>;
  struct Replay final : Recording {
    explicit Replay(QueueingStream& owner) : stream(owner) {}
    void replay() override { stream.queue_.insert(stream.queue_.end(), work.begin(), work.end()); }
    QueueingStream& stream;
    Queue work;
  };

  Queue queue_;
  Queue* capture_ = nullptr;
  double clock_ = 0;
  int32_t fault_ = 0;
};

class QueueingDevice final : public Device {
 public:
  std::function<bool()> is_full;  // Asked at each allocation.

  std::string name() const override { return "reference"; }
  std::string description() const override { return "a queueing device"; }
  bool is_host() const override { return false; }
  Memory allocate(size_t bytes) override {
    if (is_full && is_full()) throw Error(codes::out_of_memory, "the queueing device is full");
    return host_->allocate(bytes);
  }
  size_t peak_bytes() const override { return host_->peak_bytes(); }
  std::unique_ptr<Stream> create_stream() override { return std::make_unique<QueueingStream>(); }

 private:
  std::unique_ptr<Device> host_ = make_host_device("", "");
};

}  // namespace cutaway
