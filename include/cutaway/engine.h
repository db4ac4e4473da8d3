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
  Shapes shapes;               // The sizes to tune for. Others still run.
  int threads = 0;             // On the CPU. 0 means all cores.
  double tuning_seconds = 20;  // With 0, tactics are picked untimed.
  bool use_cache = true;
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
};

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
  std::vector<Diagnostic> diagnostics() const;  // Warnings and notes so far.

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
