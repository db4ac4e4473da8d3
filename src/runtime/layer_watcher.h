#pragma once

#include "runtime/step.h"

namespace cutaway {

// Sees each layer that its thread issues, to a stream or into a recording. A replay issues none.
class LayerWatcher {
 public:
  virtual ~LayerWatcher() = default;
  virtual void enter(const Step& step) = 0;
  virtual void leave(Stream& stream) = 0;
};

inline thread_local LayerWatcher* layer_watcher = nullptr;

}  // namespace cutaway
