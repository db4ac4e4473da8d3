#pragma once

#include <memory>

#include "runtime/device.h"

namespace cutaway {

// Hands blocks out again once they are released, since a GPU allocates slowly and waits when it frees. The addresses
// then recur too, and so do recordings. All its blocks must serve one stream, whose order makes the reuse safe.
class MemoryPool {
 public:
  MemoryPool(Device& device, Stream& stream);

  Memory take(size_t bytes);  // The block may outlive the pool, and any thread may release it.

 private:
  struct Shelf;
  Device& device_;
  Stream& stream_;
  std::shared_ptr<Shelf> shelf_;
};

}  // namespace cutaway
