#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "runtime/device.h"

namespace cutaway {

// The addresses for one run of a step.
struct Launch {
  std::span<void* const> inputs;
  std::span<void* const> outputs;
  void* workspace;  // Its content is undefined on entry.
  Stream& stream;
  int32_t fault_code;  // What to store in the stream's fault word, on meeting an index out of range. Never 0.
  // A hint, which never changes a result: go from the last row to the first. Layers take turns, so that each begins
  // with what the one before it wrote last, and the cache still holds.
  bool backwards = false;
};

// One layer, ready to run. Contexts share it, so running it changes nothing in it, and allocates nothing.
class Step {
 public:
  virtual ~Step() = default;

  virtual void run(const Launch& launch) const = 0;
  virtual size_t workspace_bytes() const { return 0; }

  // False for a constant of which the step keeps a packed copy. The plan then passes null, and uploads nothing.
  virtual bool reads_input(int /*position*/) const { return true; }

  virtual bool runs_on_host() const { return false; }  // True if it waits for the stream, and so cannot be recorded.
  virtual int kernel_count() const { return 1; }
  virtual std::string source() const { return {}; }  // The generated code, if there is any.
};

}  // namespace cutaway
