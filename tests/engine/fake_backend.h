#pragma once

#include <atomic>

#include "backends/reference/backend.h"
#include "engine/engine.h"
#include "engine/joins.h"
#include "support/queueing_device.h"

namespace cutaway {

// What a made-up tactic costs and does. Unless it is spoilt, it computes what the reference does.
struct FakeTactic {
  std::string name;
  double microseconds = 1;
  std::function<void(float* output)> spoil;
  bool refuses = false;
  size_t weight_bytes = 0;
  double cold_microseconds = 0;  // More, unless it follows itself.
};

// The tactics of a made-up GPU, and a count of what was asked of it.
struct FakeGpu {
  std::function<std::vector<FakeTactic>(const Group&)> tactics = [](const Group&) {
    return std::vector<FakeTactic>{{"likely", 5}, {"fast", 2}, {"plain", 50}};
  };
  std::vector<FakeTactic> joint_tactics;
  std::string fingerprint = "fake";
  std::atomic<int> builds = 0;
  std::function<bool()> is_full = [] { return false; };  // Asked at each allocation.

  BuildOptions options();  // With no cache on disk.
};

class FakeStep final : public Step {
 public:
  FakeStep(const Group& group, FakeTactic tactic, Memory weights)
      : tactic_(std::move(tactic)),
        weights_(std::move(weights)),
        step_(reference::make_host_step(group, *make_host_device("", ""))) {}

  void run(const Launch& launch) const override {
    auto& stream = dynamic_cast<QueueingStream&>(launch.stream);
    static thread_local const Step* last = nullptr;
    const double cold = std::exchange(last, this) == this ? 0 : tactic_.cold_microseconds;
    stream.enqueue((tactic_.microseconds + cold) / 1e3,
                   [this, &stream, inputs = std::vector(launch.inputs.begin(), launch.inputs.end()),
                    outputs = std::vector(launch.outputs.begin(), launch.outputs.end()), code = launch.fault_code] {
                     const std::unique_ptr<Stream> host = make_host_device("", "")->create_stream();
                     step_->run({inputs, outputs, nullptr, *host, code});
                     if (*host->fault_word() != 0) *stream.fault_word() = code;
                     if (tactic_.spoil) tactic_.spoil(static_cast<float*>(outputs[0]));
                   });
  }

 private:
  FakeTactic tactic_;
  Memory weights_;
  std::unique_ptr<Step> step_;
};

class FakeBackend final : public Backend {
 public:
  explicit FakeBackend(FakeGpu& gpu) : gpu_(gpu) {
    device_.is_full = [&gpu] { return gpu.is_full(); };
  }

  bool keeps_whole(const Node& /*composite*/) const override { return false; }
  bool reads_in_place(const Node& /*anchor*/, int /*operand*/, const View& /*view*/) const override { return true; }
  Device& device() override { return device_; }
  std::string fingerprint() const override { return gpu_.fingerprint; }
  std::vector<Tactic> tactics(const Group& group) override { return offer(group, gpu_.tactics(group)); }

  std::vector<Tactic> joint_tactics(const Group& first, const Group& second) override {
    return offer_joint(first, second, /*keeps=*/false);
  }
  std::vector<Tactic> keeping_tactics(const Group& first, const Group& second) override {
    return offer_joint(first, second, /*keeps=*/true);
  }

 private:
  std::vector<Tactic> offer_joint(const Group& first, const Group& second, bool keeps) {
    Group both = joined_group(first, second, keeps);
    std::ranges::replace(both.inputs, first.outputs[0], Value());
    return offer(both, gpu_.joint_tactics);
  }

  std::vector<Tactic> offer(const Group& group, const std::vector<FakeTactic>& fakes) {
    std::vector<Tactic> tactics;
    for (const FakeTactic& fake : fakes) {
      tactics.push_back({fake.name, [this, group, fake](WeightStore& /*weights*/) -> std::unique_ptr<Step> {
                           ++gpu_.builds;
                           if (fake.refuses) return nullptr;
                           return std::make_unique<FakeStep>(group, fake, device_.allocate(fake.weight_bytes));
                         }});
    }
    return tactics;
  }

  FakeGpu& gpu_;
  QueueingDevice device_;
};

inline BuildOptions FakeGpu::options() {
  return {.device = "reference", .use_cache = false, .wrap_backend = [this](std::unique_ptr<Backend> /*own*/) {
            return std::make_unique<FakeBackend>(*this);
          }};
}

}  // namespace cutaway
