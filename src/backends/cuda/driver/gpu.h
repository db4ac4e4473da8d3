#pragma once

#include <array>
#include <memory>
#include <span>

#include "backends/backend.h"
#include "backends/cuda/kernel_source.h"
#include "runtime/device.h"

namespace cutaway::cuda {

// A loaded kernel, with its launch shape.
class Function {
 public:
  virtual ~Function() = default;

  // Passes the `Buffers` made from `launch`, then the `extra` parameters, each given by its address.
  virtual void launch(const Launch& launch, std::span<void* const> extra = {}) const = 0;
};

// Describes an array to Hopper's copy engine. Axes are listed innermost first. Tiles arrive in shared memory with
// rows of `box[0]` elements, swizzled over that width, which is 32, 64 or 128 bytes. What lies outside reads as zero.
struct TensorMapLayout {
  DType dtype = DType::f16;
  Ints sizes;
  Ints byte_strides;  // Of all axes but the first.
  Ints box;
  Ints steps;  // Between the elements taken on each axis. Empty means 1.

  // If these are given it is an im2col map, and `box` is {channels, pixels}. One entry for each spatial axis.
  Ints lower_corner;
  Ints upper_corner;
};

struct alignas(64) TensorMap {
  std::array<std::byte, 128> opaque;
};

// One CUDA device, on its primary context. Every call makes that context current, so any thread may call.
class Gpu : public Device {
 public:
  virtual int index() const = 0;
  virtual const Target& target() const = 0;

  // Compiles for this device, by way of the code cache. On Hopper the target is sm_90a.
  virtual std::shared_ptr<const Function> load(const KernelSource& source) = 0;

  // Takes well under a microsecond of host time, so a step may call it on each run.
  virtual TensorMap tensor_map(const TensorMapLayout& layout, void* address) const = 0;
};

// The cache may be null. Throws no-device.
std::shared_ptr<Gpu> open_gpu(int index, std::shared_ptr<CodeCache> code_cache);

}  // namespace cutaway::cuda
