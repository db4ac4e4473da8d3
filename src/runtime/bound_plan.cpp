#include "runtime/bound_plan.h"

#include <algorithm>
#include <utility>

#include "runtime/layer_watcher.h"

namespace cutaway {

BoundPlan::BoundPlan(std::shared_ptr<const Plan> plan, std::vector<void*> ends, size_t inputs, Memory arena,
                     Stream& stream)
    : plan_(std::move(plan)), ends_(std::move(ends)), arena_(std::move(arena)), stream_(stream) {
  const auto address_of = [&](const Buffer& buffer) -> void* {
    if (buffer.place == Buffer::Place::arena) return arena_.get() + buffer.position;
    if (buffer.place == Buffer::Place::constant) return buffer.constant.get();
    return ends_[buffer.position + (buffer.place == Buffer::Place::output ? inputs : 0)];
  };
  buffers_.reserve(plan_->buffers.size());
  for (const Buffer& buffer : plan_->buffers) buffers_.push_back(address_of(buffer));
  for (const Layer& layer : plan_->layers) {
    first_argument_.push_back(arguments_.size());
    for (const int buffer : layer.inputs) arguments_.push_back(buffers_[buffer]);
    for (const int buffer : layer.outputs) arguments_.push_back(buffers_[buffer]);
  }
}

void BoundPlan::run_layers(int first, int end) const {
  for (int index = first; index < end; ++index) {
    const Layer& layer = plan_->layers[index];
    void* const* arguments = arguments_.data() + first_argument_[index];
    if (layer_watcher != nullptr) layer_watcher->enter(*layer.step);
    layer.step->run({.inputs = {arguments, layer.inputs.size()},
                     .outputs = {arguments + layer.inputs.size(), layer.outputs.size()},
                     .workspace = arena_.get() + layer.workspace_offset,
                     .stream = stream_,
                     .fault_code = layer.fault_code,
                     .backwards = index % 2 == 1});
    if (layer_watcher != nullptr) layer_watcher->leave(stream_);
  }
}

std::unique_ptr<Recording> BoundPlan::record_layers(int first, int end) const {
  const auto as_number = [](const void* address) { return reinterpret_cast<uintptr_t>(address); };
  std::vector<uintptr_t> addresses(buffers_.size());
  std::ranges::transform(buffers_, addresses.begin(), as_number);
  std::vector<Footprint> footprints;
  for (const Layer& layer : std::span(plan_->layers).subspan(first, end - first))
    footprints.push_back(footprint_of(layer, *plan_, addresses, as_number(arena_.get()) + layer.workspace_offset));
  return stream_.record_branches(find_branches(footprints).after,
                                 [&](int index) { run_layers(first + index, first + index + 1); });
}

void BoundPlan::record() {
  const auto on_host = [&](int layer) { return plan_->layers[layer].step->runs_on_host(); };
  std::vector<Stretch> stretches;
  for (int first = 0; first < layer_count(); first = stretches.back().end) {
    Stretch& stretch = stretches.emplace_back(first, first + 1);
    if (on_host(first)) continue;
    while (stretch.end < layer_count() && !on_host(stretch.end)) ++stretch.end;
    stretch.recording = record_layers(first, stretch.end);
  }
  stretches_ = std::move(stretches);
}

void BoundPlan::run() {
  if (!std::exchange(has_run_, true)) return run_layers(0, layer_count());
  if (stretches_.empty()) record();
  for (const Stretch& stretch : stretches_) {
    if (stretch.recording) {
      stretch.recording->replay();
    } else {
      run_layers(stretch.first, stretch.end);
    }
  }
}

}  // namespace cutaway
