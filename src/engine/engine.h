#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/tensor.h"
#include "engine/debug_tensor.h"
#include "engine/description.h"
#include "engine/options.h"
#include "runtime/array.h"

namespace cutaway {

class Context;
class Graph;
class Model;

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

// A model, compiled for one device. Copies share it, and any number of threads may use it at once.
// Every function here reports a fault by throwing Error.
class Engine {
 public:
  static Engine build(const std::string& model_path, const BuildOptions& options = {});
  static Engine build(const Model& model, const BuildOptions& options = {});
  static Engine build(Graph graph, const BuildOptions& options = {});  // It has no model, so it cannot be saved.

  static bool is_engine_file(std::string_view content);  // By its first bytes.
  static Engine load(const std::string& path, const LoadOptions& options = {});
  void save(const std::string& path) const;

  const std::optional<Model>& model() const;  // What it was built from, which engine files carry too.

  // With symbolic sizes. Inputs that have an initializer are not among them.
  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  const std::vector<Ints>& input_shapes() const;  // Those it was planned for: given, or else assumed.

  const BuildOptions& options() const;
  std::string device_name() const;         // "cuda:0"
  std::string device_description() const;  // "NVIDIA H100 80GB HBM3"
  std::string device_reason() const;       // Why `auto` took it. Empty if it was asked for.
  double build_seconds() const;            // Or those that loading took.
  size_t peak_memory_bytes() const;        // On the device, over all contexts so far.

  const std::vector<std::string>& debug_tensors() const;  // Those that BuildOptions::debug_tensors selected.
  std::string last_rewrite() const;                       // Empty unless BuildOptions::most_rewrites was reached.

  // Warnings and notes so far: from the import, the build, and the runs since.
  Diagnostics diagnostics() const;

  // For input_shapes(). What follows a size that depends on data is one layer here: see Context::describe().
  Description describe() const;

  // Seeded inputs of input_shapes() that the model can take: indices lie within their tables, masks are ones.
  std::vector<Tensor> random_inputs(uint64_t seed = 0) const;

  // Puts tensors into the order of inputs(). A name that is missing or unknown is an error.
  std::vector<Tensor> in_order(const NamedTensors& inputs) const;

  Context create_context() const;

  // On a context from the engine's own pool.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const;

  struct State;

 private:
  friend class Context;
  explicit Engine(std::shared_ptr<State> state) : state_(std::move(state)) {}
  std::shared_ptr<State> state_;
};

// A stream and the memory for activations, for one thread at a time. It keeps its engine alive.
class Context {
 public:
  Context(Context&& other) noexcept;
  Context& operator=(Context&& other) noexcept;
  ~Context();

  // set_inputs(), enqueue() and outputs() in one.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs);

  // Checks the inputs, plans for their sizes if those are new, and copies them to the device, where they stay.
  void set_inputs(const std::vector<Tensor>& inputs);
  void enqueue();                 // One run on those inputs. It waits only where the host drives a layer.
  void wait();                    // Throws if a run met an index out of range.
  std::vector<Tensor> outputs();  // Waits, and copies them to the host.

  // Engine::outputs(), for the inputs that are set. They differ only where the model's graph depends on its inputs:
  // a sequence `y` then becomes `y.0`, `y.1` and so on.
  const std::vector<TensorInfo>& output_info() const;

  // Without copies. An array that is on the device and aligned (to 64 bytes on a CPU, 256 on a GPU) is used where it
  // lies, and the context holds on to it until it gets the next; any other is copied.
  void share_inputs(const Arrays& inputs);
  void set_output_buffers(Arrays buffers);  // None, or one for each output, which may be an empty Array.
  Arrays take_outputs();                    // On the device, and without waiting. They are the caller's own.
  Stream& stream();

  // The device's milliseconds for each of `runs` runs on the inputs that are set, queued back to back.
  std::vector<double> time(int runs);

  Description describe() const;   // The plans of the latest run.
  Description profile(int runs);  // The same, with each layer's median time over `runs` runs.

  // Debug tensors: the engine's marks, and what is watched here. Their states start on. Names may be globs; one that
  // matches nothing is an error. What the listener throws comes out of the run.
  void set_debug_listener(DebugListener listener);                        // An empty one removes it.
  std::vector<std::string> watch(const std::vector<std::string>& names);  // Returns those that matched.
  void set_tensor_debug_state(const std::string& name, bool is_on);
  void set_all_tensors_debug_state(bool is_on);
  void set_unfused_tensors_debug_state(bool is_on);  // Each tensor that survives fusion. It starts off.
  bool debug_state(const std::string& name) const;

  Graph unoptimised_graph() const;  // For the inputs that are set.

 private:
  friend class Engine;
  struct State;
  explicit Context(std::shared_ptr<Engine::State> engine);
  std::unique_ptr<State> state_;
};

}  // namespace cutaway
