#include "runtime/executor.h"

#include <algorithm>
#include <utility>

#include "base/diagnostic.h"
#include "base/log.h"

namespace cutaway {

Executor::Executor(Device& device) : device_(device), stream_(device.create_stream()), pool_(device, *stream_) {}

Executor::~Executor() {
  try {
    stream_->wait();
  } catch (const Error& error) {
    log_detail("while closing a context: {}", error.what());
  }
}

Array Executor::allocate(DType dtype, Ints shape) {
  Memory memory = pool_.take(product(shape) * byte_size(dtype));
  return {dtype, std::move(shape), std::move(memory)};
}

void Executor::copy(const Array& to, const Array& from, size_t offset) {
  if (from.bytes() == 0) return;
  if (from.memory()) {
    stream_->copy(to.memory().get() + offset, from.memory().get(), from.bytes());
  } else {
    stream_->upload(to.memory().get() + offset, from.host()->data(), from.bytes());
  }
}

Array Executor::copy_of(const Array& array) {
  Array result = allocate(array.dtype(), array.shape());
  copy(result, array);
  return result;
}

bool Executor::is_usable(const Array& array) {
  return array.memory() && reinterpret_cast<uintptr_t>(array.memory().get()) % (device_.is_host() ? 64 : 256) == 0;
}

Array Executor::to_device(const Array& array) {
  if (is_usable(array)) return array;
  if (device_.is_host() && array.host()) {
    const auto kept = std::make_shared<Tensor>(*array.host());
    if (Array shared(*kept, Memory(kept, kept->data())); is_usable(shared)) return shared;
  }
  return copy_of(array);
}

Tensor Executor::to_host(const Array& array) {
  if (array.host()) return *array.host();
  if (device_.is_host()) return {array.dtype(), array.shape(), array.memory()};
  Tensor tensor(array.dtype(), array.shape());
  if (tensor.count() > 0) stream_->download(tensor.data(), array.memory().get(), tensor.bytes());
  return tensor;
}

std::shared_ptr<BoundPlan> Executor::bind(const std::shared_ptr<const Plan>& plan, const Arrays& inputs,
                                          const Arrays& outputs) {
  constexpr size_t kMostBound = 64;
  std::vector<void*> ends;
  ends.reserve(inputs.size() + outputs.size());
  for (const Array& array : inputs) ends.push_back(array.memory().get());
  for (const Array& array : outputs) ends.push_back(array.memory().get());

  const auto known =
      std::ranges::find_if(recent_, [&](const auto& bound) { return bound->plan() == plan && bound->ends() == ends; });
  if (known != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, known);
    return recent_.front();
  }
  if (plan->arena_bytes > arena_bytes_) {
    // Sizes that creep up, as in decoding, would otherwise take a new arena at every step.
    const size_t bytes = std::max(plan->arena_bytes, arena_bytes_ + arena_bytes_ / 8);
    forget_plans();
    arena_.reset();
    arena_bytes_ = 0;  // It stays so if the allocation fails.
    arena_ = device_.allocate(bytes);
    arena_bytes_ = bytes;
  }
  if (recent_.size() == kMostBound) {
    if (recent_.back()->plan().use_count() == 1) stream_->wait();  // Its kernels and weights are about to go.
    recent_.pop_back();
  }
  return recent_.emplace_front(std::make_shared<BoundPlan>(plan, std::move(ends), inputs.size(), arena_, *stream_));
}

void Executor::forget_plans() {
  stream_->wait();
  recent_.clear();
}

int32_t Executor::take_fault() {
  stream_->wait();
  return std::exchange(*stream_->fault_word(), 0);
}

}  // namespace cutaway
