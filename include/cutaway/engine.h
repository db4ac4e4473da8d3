#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cutaway/error.h"
#include "cutaway/network.h"
#include "cutaway/tensor.h"

namespace cutaway::v1 {

// `fp32` runs the model's own types. In all four, inputs and outputs keep theirs.
enum class Precision : uint8_t { fp32, tf32, fp16, bf16 };

// Calls come one at a time, from any thread. `total` is 0 where it is not known. Throw to stop the work.
using ProgressCallback = std::function<void(std::string_view phase, int done, int total)>;

struct BuilderConfig {
  std::string device = "auto";  // "auto", "cpu", "cuda", "cuda:N" or "reference"
  Precision precision = Precision::fp32;
  Shapes shapes;      // The sizes to tune for. Others still run.
  Shapes min_shapes;  // The ends of the range to expect, which are checked and tuned for too.
  Shapes max_shapes;
  int threads = 0;             // On the CPU. 0 means all cores.
  double tuning_seconds = 20;  // With 0, tactics are picked untimed.
  bool use_cache = true;
  std::vector<std::string> fp32_nodes;  // By name or glob: they keep the model's own types, whatever the precision.
  ProgressCallback progress;
};

struct LoadConfig {
  std::string device;  // Empty: the kind it was built for if this machine has one, else "auto".
  Shapes shapes;       // The sizes to plan for at once. Empty: those it was built for.
  int threads = 0;     // 0: as it was built.
  ProgressCallback progress;
};

// One step of an engine.
struct EngineLayer {
  std::string name;
  std::string type;  // "conv+add+relu"
  std::string tactic;
  std::vector<std::string> onnx_nodes;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
};

struct RunOptions {
  std::vector<Tensor> outputs;  // Memory to write some of the outputs into, by name.
  void* stream = nullptr;       // A CUstream or cudaStream_t. Null is the default stream.
  bool wait = false;            // Return only when the outputs are there, on a GPU too.
};

// One value of an ONNX tensor, with the model's own name, type and layout. It is valid only during the listener's call.
struct DebugTensor {
  TensorView value;         // It is complete: there is no need to wait for the stream.
  void* stream = nullptr;   // On a GPU, the context's own.
  std::string node;         // Empty for an input or a weight.
  bool is_exposed = false;  // It was fused away, and so was computed on the side, not read from the plan's own kernel.
  std::function<Tensor()> to_host;  // A copy to keep.
};

using DebugListener = std::function<void(const DebugTensor&)>;

// The memory for one run at a time. It keeps its engine alive.
class CUTAWAY_API Context {
 public:
  // Inputs go by name; one with no name goes by its position. Outputs come in the model's order.
  //
  // With all tensors on the host, the call returns when the outputs are there. If any is on the GPU, so are the new
  // outputs, and the call does not wait: the run follows what `stream` holds, and later work on `stream` follows the
  // run. An index out of range is then reported by wait() or by a later run.
  std::vector<Tensor> run(const std::vector<TensorView>& inputs, const RunOptions& options = {});
  void wait();

  // The listener receives the engine's marked tensors and those watched here, whose states start on. Names may be
  // globs. What it throws comes out of run(). It must not use this context.
  void set_debug_listener(DebugListener listener);
  std::vector<std::string> watch(const std::vector<std::string>& tensors);  // Returns those that matched.
  void set_tensor_debug_state(const std::string& tensor, bool is_on);
  void set_all_tensors_debug_state(bool is_on);
  void set_unfused_tensors_debug_state(bool is_on);  // Every tensor that survives fusion. It starts off.
  bool debug_state(const std::string& tensor) const;

 private:
  friend struct Access;
  struct State;
  Context() = default;
  std::shared_ptr<State> state_;
};

// A model, compiled for one device. Copies share it, and any number of threads may use it at once.
class CUTAWAY_API Engine {
 public:
  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  std::vector<EngineLayer> layers() const;  // For the sizes it was planned for.
  size_t context_bytes() const;             // The device memory that each context takes at those sizes.

  std::string device() const;  // "cuda:0"
  Precision precision() const;
  std::vector<Diagnostic> diagnostics() const;            // Warnings and notes so far.
  const std::vector<std::string>& debug_tensors() const;  // Those that were marked in the network.

  Context create_context() const;

  // As Context::run(), on a context from the engine's own pool.
  std::vector<Tensor> run(const std::vector<TensorView>& inputs, const RunOptions& options = {}) const;

  void save(const std::string& path) const;  // The file is replaced whole or not at all.

 private:
  friend struct Access;
  struct State;
  Engine() = default;
  std::shared_ptr<State> state_;
};

CUTAWAY_API Engine build(const Network& network, const BuilderConfig& config = {});
CUTAWAY_API Engine load(const std::string& path, const LoadConfig& config = {});

}  // namespace cutaway::v1
