#include <gmock/gmock.h>

#include <random>

#include "runtime/executor.h"
#include "runtime/host_device.h"
#include "runtime/layer_times.h"
#include "runtime/memory_planner.h"
#include "runtime/weights.h"
#include "support/queueing_device.h"

namespace cutaway {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

TEST(MemoryPlanner, BuffersThatLiveTogetherNeverOverlap) {
  std::mt19937 random(5);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<Lifetime> buffers(random() % 40);
    for (Lifetime& buffer : buffers) {
      const int first = static_cast<int>(random() % 30);
      buffer = {random() % 5000, first, first + static_cast<int>(random() % 6)};
    }
    const auto [offsets, bytes] = plan_memory(buffers);
    for (size_t a = 0; a < buffers.size(); ++a) {
      ASSERT_EQ(offsets[a] % ArenaLayout::kAlignment, 0U);
      ASSERT_LE(offsets[a] + buffers[a].bytes, bytes);
      for (size_t b = 0; b < a; ++b) {
        ASSERT_TRUE(buffers[a].last < buffers[b].first || buffers[b].last < buffers[a].first ||
                    offsets[a] + buffers[a].bytes <= offsets[b] || offsets[b] + buffers[b].bytes <= offsets[a]);
      }
    }
  }
}

TEST(MemoryPlanner, LongAndShortLivesInALongPlanNeverShareMemory) {
  std::mt19937 random(1);
  std::vector<Lifetime> buffers(1500);
  for (Lifetime& buffer : buffers) {
    const int first = static_cast<int>(random() % 2000);
    buffer = {1 + random() % 5000, first, first + static_cast<int>(random() % (random() % 8 == 0 ? 600 : 20))};
  }
  const std::vector<size_t> offsets = plan_memory(buffers).offsets;
  int clashes = 0;
  for (size_t a = 0; a < buffers.size(); ++a) {
    for (size_t b = 0; b < a; ++b) {
      clashes += buffers[a].last >= buffers[b].first && buffers[b].last >= buffers[a].first &&
                 offsets[a] + buffers[a].bytes > offsets[b] && offsets[b] + buffers[b].bytes > offsets[a];
    }
  }
  EXPECT_EQ(clashes, 0);
}

TEST(MemoryPlanner, AChainNeedsTwoBuffers) {
  std::vector<Lifetime> buffers;
  for (int layer = 0; layer < 50; ++layer) buffers.push_back({1024, layer, layer + 1});
  EXPECT_EQ(plan_memory(buffers).bytes, 2048U);
}

TEST(MemoryPool, ReusesOnlyWhatWasReleased) {
  const std::unique_ptr<Device> device = make_host_device("cpu", "");
  const std::unique_ptr<Stream> stream = device->create_stream();
  auto pool = std::make_unique<MemoryPool>(*device, *stream);
  Memory first = pool->take(1000);
  const std::byte* address = first.get();
  const Memory second = pool->take(1000);
  EXPECT_NE(second.get(), address);
  first.reset();
  EXPECT_EQ(pool->take(900).get(), address);
  pool.reset();
  *second = std::byte{1};
  EXPECT_EQ(device->peak_bytes(), 2048U);
}

TEST(MemoryPool, GivesMemoryBackOnlyAfterTheWorkThatUsesIt) {
  QueueingDevice device;
  QueueingStream stream;
  MemoryPool pool(device, stream);
  bool has_run = false;
  pool.take(size_t{64} << 20);
  stream.enqueue(0, [&] { has_run = true; });
  pool.take(size_t{64} << 20);
  EXPECT_FALSE(has_run) << "reuse within one stream needs no wait";
  pool.take(256);
  EXPECT_TRUE(has_run);
}

TEST(WeightStore, KeepsOneCopyForEachLayoutWhileItIsUsed) {
  QueueingDevice device;
  WeightStore weights(device);
  const Tensor constant = Tensor::filled(DType::f32, {64}, 1);
  int packings = 0;
  const auto packed = [&](const std::string& layout) {
    return weights.packed(constant, layout, [&] { return Tensor::filled(DType::f16, {64}, ++packings); });
  };
  Memory held = packed("tiles");
  EXPECT_EQ(packed("tiles"), held);
  EXPECT_NE(packed("rows"), held);
  EXPECT_EQ(packings, 2);
  held.reset();
  packed("tiles");
  EXPECT_EQ(packings, 3);
}

// Adds 1 to an integer, and takes `milliseconds` of the device's time.
struct Increment final : Step {
  explicit Increment(double cost, bool waits = false) : milliseconds(cost), on_host(waits) {}
  void run(const Launch& launch) const override {
    ++issued;
    auto& stream = dynamic_cast<QueueingStream&>(launch.stream);
    if (on_host) stream.wait();
    stream.enqueue(milliseconds, [in = launch.inputs[0], out = launch.outputs[0]] {
      *static_cast<int32_t*>(out) = *static_cast<int32_t*>(in) + 1;
    });
  }
  bool runs_on_host() const override { return on_host; }

  double milliseconds;
  bool on_host;
  mutable int issued = 0;
};

struct Chain : testing::Test {
  void make(std::vector<std::shared_ptr<Increment>> given) {
    steps = std::move(given);
    plan->buffers.push_back({Buffer::Place::input, 4});
    for (int i = 0; i < std::ssize(steps); ++i) {
      plan->buffers.push_back({i + 1 == std::ssize(steps) ? Buffer::Place::output : Buffer::Place::arena, 4});
      plan->layers.push_back({steps[i], {i}, {i + 1}});
    }
    lay_out_arena(*plan);
  }
  int64_t run(int value) {
    executor.copy(input, Array(Tensor::filled(DType::i32, {}, value)));
    executor.bind(plan, {input}, {output})->run();
    return executor.to_host(output).get(0).integer();
  }

  QueueingDevice device;
  Executor executor{device};
  Array input = executor.allocate(DType::i32, {});
  Array output = executor.allocate(DType::i32, {});
  std::shared_ptr<Plan> plan = std::make_shared<Plan>();
  std::vector<std::shared_ptr<Increment>> steps;
};

TEST_F(Chain, IsRecordedOnceAroundTheLayersThatWaitForTheHost) {
  make({std::make_shared<Increment>(1), std::make_shared<Increment>(1, true), std::make_shared<Increment>(1)});
  for (int value = 0; value < 5; ++value) EXPECT_EQ(run(10 * value), 10 * value + 3);
  EXPECT_THAT((std::array{steps[0]->issued, steps[1]->issued, steps[2]->issued}), ElementsAre(2, 5, 2));
}

TEST_F(Chain, OtherAddressesGetARecordingOfTheirOwn) {
  make({std::make_shared<Increment>(1)});
  for (int value = 0; value < 3; ++value) run(value);
  const Array earlier = std::exchange(output, executor.allocate(DType::i32, {}));
  EXPECT_EQ(run(50), 51);
  EXPECT_EQ(executor.to_host(earlier).get(0).integer(), 3);
}

TEST_F(Chain, LayerTimesLeaveOutTheCostOfEvents) {
  make({std::make_shared<Increment>(0.002), std::make_shared<Increment>(0.005), std::make_shared<Increment>(0.003)});
  run(0);
  EXPECT_THAT(time_layers(*executor.bind(plan, {input}, {output}), 3),
              ElementsAre(DoubleNear(0.002 + QueueingStream::kEventMs, 1e-9), DoubleNear(0.005, 1e-9),
                          DoubleNear(0.003, 1e-9)));
}

}  // namespace
}  // namespace cutaway
