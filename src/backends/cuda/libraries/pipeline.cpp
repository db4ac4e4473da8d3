#include "backends/cuda/libraries/pipeline.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace cutaway::cuda {
namespace {

constexpr int64_t kAlignment = 256;
constexpr size_t kMostBuffers = 512;

Pipeline::Slots counting(int first, int count) {
  Pipeline::Slots slots(count);
  std::iota(slots.begin(), slots.end(), first);
  return slots;
}

}  // namespace

Pipeline::Slots Pipeline::inputs() const { return counting(0, buffers_.inputs); }

Pipeline::Slots Pipeline::outputs() const { return counting(buffers_.inputs, buffers_.outputs); }

int Pipeline::add_scratch(size_t bytes) {
  const int slot = add({nullptr, scratch_bytes_});
  scratch_bytes_ += round_up(static_cast<int64_t>(bytes), kAlignment);
  return slot;
}

int Pipeline::add_constant(Memory memory) { return add({std::move(memory)}); }

int Pipeline::add(Added added) {
  added_.push_back(std::move(added));
  return buffers_.inputs + buffers_.outputs + static_cast<int>(added_.size()) - 1;
}

void Pipeline::append(std::unique_ptr<Step> step, Slots inputs, Slots outputs) {
  ensure(inputs.size() + outputs.size() <= kMostBuffers, "a step has {} inputs", inputs.size());
  parts_.push_back({std::move(step), std::move(inputs), std::move(outputs)});
}

void* Pipeline::address_of(int slot, const Launch& launch) const {
  if (slot < buffers_.inputs) return launch.inputs[slot];
  slot -= buffers_.inputs;
  if (slot < buffers_.outputs) return launch.outputs[slot];
  const Added& added = added_[slot - buffers_.outputs];
  return added.constant ? added.constant.get() : static_cast<std::byte*>(launch.workspace) + added.offset;
}

void Pipeline::run(const Launch& launch) const {
  const auto address = [&](int slot) { return address_of(slot, launch); };
  for (const Part& part : parts_) {
    std::array<void*, kMostBuffers> addresses;
    void** outputs = std::ranges::transform(part.inputs, addresses.data(), address).out;
    void** end = std::ranges::transform(part.outputs, outputs, address).out;
    part.step->run({{addresses.data(), outputs},
                    {outputs, end},
                    static_cast<std::byte*>(launch.workspace) + scratch_bytes_,
                    launch.stream,
                    launch.fault_code});
  }
}

size_t Pipeline::workspace_bytes() const {
  size_t most = 0;
  for (const Part& part : parts_) most = std::max(most, part.step->workspace_bytes());
  return scratch_bytes_ + most;
}

bool Pipeline::reads_input(int position) const {
  return std::ranges::any_of(parts_, [&](const Part& part) { return std::ranges::count(part.inputs, position) > 0; });
}

int Pipeline::kernel_count() const {
  int count = 0;
  for (const Part& part : parts_) count += part.step->kernel_count();
  return count;
}

std::string Pipeline::source() const {
  std::string text;
  for (const Part& part : parts_) text += part.step->source();
  return text;
}

}  // namespace cutaway::cuda
