#include "runtime/branches.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "runtime/bound_plan.h"
#include "runtime/host_device.h"
#include "support/queueing_device.h"

namespace cutaway {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Footprint layer(std::initializer_list<uintptr_t> reads, uintptr_t write, size_t bytes = 8) {
  Footprint footprint{.writes = {{write, bytes}}};
  for (const uintptr_t read : reads) footprint.reads.push_back({read, 8});
  return footprint;
}

TEST(Branches, ADiamondForksAndJoins) {
  const Branches branches =
      find_branches({{layer({}, 0), layer({0}, 8), layer({8}, 16), layer({0}, 24), layer({0, 16, 24}, 32)}});
  EXPECT_THAT(branches.after,
              ElementsAre(IsEmpty(), ElementsAre(0), ElementsAre(1), ElementsAre(0), ElementsAre(3, 2)));
  EXPECT_THAT(branches.last_beside, ElementsAre(0, 3, 3, 3, 4));
}

TEST(Branches, ALayerWaitsBeforeItOverwritesAnything) {
  EXPECT_THAT(find_branches({{layer({0}, 16), layer({32}, 7)}}).after[1], ElementsAre(0));
  EXPECT_THAT(find_branches({{layer({0}, 16), layer({32}, 23)}}).after[1], ElementsAre(0));
  EXPECT_THAT(find_branches({{layer({0}, 16), layer({0}, 8)}}).after[1], IsEmpty());
}

TEST(Branches, ALargeLayerRunsAlone) {
  EXPECT_THAT(find_branches({{layer({}, 0), layer({}, 64, 3 << 20), layer({}, 8)}}).after,
              ElementsAre(IsEmpty(), ElementsAre(0), ElementsAre(1)));
}

// Replays branches in a random order that `after` allows.
class ShufflingStream final : public QueueingStream {
 public:
  std::unique_ptr<Recording> record_branches(const std::vector<std::vector<int>>& after,
                                             const std::function<void(int)>& issue) override {
    return record([&] {
      std::vector<bool> done(after.size());
      for (size_t count = 0; count < after.size();) {
        const size_t next = random_() % after.size();
        if (done[next] || !std::ranges::all_of(after[next], [&](int earlier) { return done[earlier]; })) continue;
        issue(static_cast<int>(next));
        done[next] = true;
        out_of_turn += next != count++ ? 1 : 0;
      }
    });
  }

  int out_of_turn = 0;

 private:
  std::mt19937 random_{1};
};

// Hashes its inputs, by way of its workspace.
struct Mix final : Step {
  void run(const Launch& launch) const override {
    const std::vector<void*> inputs(launch.inputs.begin(), launch.inputs.end());
    auto* hash = static_cast<uint64_t*>(launch.workspace);
    dynamic_cast<QueueingStream&>(launch.stream).enqueue(0, [=, out = launch.outputs[0], salt = launch.fault_code] {
      *hash = salt;
      for (void* input : inputs) *hash = *hash * 1000003 + *static_cast<uint64_t*>(input);
      *static_cast<uint64_t*>(out) = *hash;
    });
  }
  size_t workspace_bytes() const override { return 8; }
};

// Each layer reads one or two recent results. The last reads all those that no other does.
Plan random_plan(unsigned seed) {
  std::mt19937 random(seed);
  const int count = 2 + static_cast<int>(random() % 200);
  Plan plan{.buffers = {{Buffer::Place::input, 8}}};
  std::vector<int> unread;
  for (int index = 1; index <= count; ++index) {
    std::vector<int> inputs(1 + random() % 2);
    for (int& input : inputs) input = std::max(0, index - 1 - static_cast<int>(random() % 6));
    for (const int input : inputs) std::erase(unread, input);
    if (index == count) inputs.insert(inputs.end(), unread.begin(), unread.end());
    plan.buffers.push_back({index == count ? Buffer::Place::output : Buffer::Place::arena, 8});
    plan.layers.push_back({std::make_shared<Mix>(), inputs, {index}, index});
    unread.push_back(index);
  }
  return plan;
}

TEST(Branches, AnyOrderThatTheyAllowGivesTheSameAnswer) {
  const std::unique_ptr<Device> host = make_host_device("", "");
  std::array<ShufflingStream, 2> streams;
  for (unsigned seed = 0; seed < 40; ++seed) {
    for (const LayerOrder order : {LayerOrder::in_turn, LayerOrder::side_by_side}) {
      const auto plan = std::make_shared<Plan>(random_plan(seed));
      lay_out_arena(*plan, order);
      Stream& stream = streams[static_cast<int>(order)];
      uint64_t input = 7;
      uint64_t output = 0;
      const Memory arena = host->allocate(plan->arena_bytes);
      BoundPlan bound(plan, {&input, &output}, 1, arena, stream);
      const auto answer = [&] {
        stream.fill(arena.get(), std::byte{0}, plan->arena_bytes);
        bound.run();
        stream.wait();
        return std::exchange(output, 0);
      };
      const uint64_t in_turn = answer();
      EXPECT_EQ(answer(), in_turn) << "seed " << seed;
    }
  }
  EXPECT_GT(streams[1].out_of_turn, 1000 + streams[0].out_of_turn);
}

}  // namespace
}  // namespace cutaway
