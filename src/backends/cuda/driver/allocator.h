#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "backends/cuda/driver/context.h"
#include "runtime/device.h"

namespace cutaway::cuda {

// Cuts device memory out of slabs, since a model has hundreds of small weights, and the driver is slow to allocate and
// rounds up to 2 MiB. Released memory may be handed out again at once, so no queued work may still use it.
class Allocator : public std::enable_shared_from_this<Allocator> {
 public:
  explicit Allocator(Context& context);
  ~Allocator();

  Memory allocate(size_t bytes);  // It keeps the allocator alive.
  size_t peak_bytes() const;

 private:
  struct Slab {
    size_t bytes = 0;
    size_t used = 0;
    std::map<CUdeviceptr, size_t> gaps;  // No two touch.
  };

  CUdeviceptr take(size_t bytes);
  CUdeviceptr add_slab(size_t least_bytes);
  void release(CUdeviceptr address, size_t bytes) noexcept;
  void free_empty_slabs(int spared) noexcept;

  Context& context_;
  const bool pooled_;
  mutable std::mutex mutex_;
  std::map<CUdeviceptr, Slab> slabs_;
  size_t used_ = 0;
  size_t peak_ = 0;
};

}  // namespace cutaway::cuda
