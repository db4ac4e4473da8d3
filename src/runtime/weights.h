#pragma once

#include <functional>
#include <string>

#include "base/tensor.h"
#include "runtime/device.h"

namespace cutaway {

// Constants on a device. Each is kept once in each layout, however many steps and plans use it, and for as long as
// one does. Safe to call from several threads.
class WeightStore {
 public:
  explicit WeightStore(Device& device);
  ~WeightStore();

  Device& device() const;
  Memory plain(const Tensor& constant);

  // The bytes that `pack` makes from `constant`. It runs only if no copy in this `layout` is alive.
  Memory packed(const Tensor& constant, const std::string& layout, const std::function<Tensor()>& pack);

  size_t bytes_placed() const;  // So far, those that have been freed included.

 private:
  Memory find_or_place(const Tensor& constant, std::string layout, const std::function<Tensor()>& pack);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cutaway
