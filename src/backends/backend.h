#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/precision.h"
#include "kernel/fuse.h"
#include "runtime/step.h"
#include "runtime/weights.h"

namespace cutaway {

// One way to run a group.
struct Tactic {
  std::string name;  // Stable across runs, and meaningful at other sizes: "wgmma 128x64 split 2".

  // Compiles and packs, which may be slow, so the builder calls it from many threads at once.
  // Returns null if a library refuses the group after all.
  std::function<std::unique_ptr<Step>(WeightStore& weights)> build;
};

// Compiled code by its key, in memory and on disk. Engine files carry the entries that their plans use.
// Safe to call from several threads.
class CodeCache {
 public:
  virtual ~CodeCache() = default;
  // `compile` runs at most once for one key. The key must cover the source, the options and the compiler.
  virtual std::string get(const std::string& key, const std::function<std::string()>& compile) = 0;
};

struct BackendOptions {
  Precision precision = Precision::fp32;  // It is in the graph's types already, but for tf32.
  int device_index = 0;
  int threads = 0;  // For the CPU; 0 means all available cores.
  std::shared_ptr<CodeCache> code_cache;
};

// Steps for one device. Each folder beside this file has a `make_..._backend(const BackendOptions&)`.
class Backend : public FusionPolicy {
 public:
  virtual Device& device() = 0;

  // All that a measured choice depends on: the processor, the libraries' versions, the number of threads.
  virtual std::string fingerprint() const = 0;

  // The likely fastest first: that one is taken when there is no time to tune. The last is the plainest, and the others
  // are checked against it. Empty if the device has no kernel for the group, which then runs on the host, and says so.
  // Listing is cheap, and the same for groups of one signature. The group must outlive the tactics, not the steps.
  virtual std::vector<Tactic> tactics(const Group& group) = 0;

  // Ways to run two groups as one layer, where `first` has one output and only `second` reads it. Such a step's inputs
  // are the second's, with null for that tensor, and then the first's; its outputs are the second's. One is taken only
  // where it is timed as faster than the two apart, and agrees with them.
  virtual std::vector<Tactic> joint_tactics(const Group& /*first*/, const Group& /*second*/) { return {}; }

  // The same where later groups read that tensor too. The step then writes it, as one more output.
  virtual std::vector<Tactic> keeping_tactics(const Group& /*first*/, const Group& /*second*/) { return {}; }
};

}  // namespace cutaway
