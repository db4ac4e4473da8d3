#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/diagnostic.h"
#include "base/dtype.h"

// What a model became and where its time goes, whoever ran it. An empty string or optional is what the source does
// not say. Times are in milliseconds. docs/profiling.md describes the JSON.
namespace cutaway::report {

using Names = std::vector<std::string>;
using Properties = std::vector<std::pair<std::string, std::string>>;  // For people, in the source's own words.

struct Port {
  std::string name;
  std::optional<DType> dtype = {};
  std::optional<Names> shape = {};  // Each size is a number, a symbol's name, or -1.
  std::string layout = {};

  std::string type() const;           // "f16[1,3,224,224]", or as much of it as is known.
  std::optional<Ints> sizes() const;  // If all are known.
  std::optional<double> bytes() const;
};

Names shape_of(const Ints& sizes);

struct Trial {
  std::string tactic;
  std::optional<double> ms;
  std::string remark;
};

// One launch on a GPU, as traced in a real run. It may start before the one ahead of it ends.
struct KernelRun {
  std::string name;
  double start_ms = 0;
  double ms = 0;
};

struct Layer {
  std::string name;
  std::string type;
  Names onnx_nodes;
  std::vector<Port> inputs;  // Their names are the graph's edges. A name may be written more than once.
  std::vector<Port> outputs;
  std::optional<double> ms;

  std::string precision;
  std::string device;  // "GPU" or "DLA", where layers are placed one by one.
  std::string tactic;
  std::vector<Trial> trials;
  std::vector<KernelRun> kernels;
  std::optional<double> flops;
  std::optional<double> bytes;
  bool inferred = false;  // Its type, nodes or edges were worked out from names.
  Properties properties;
  std::string source;
};

struct Fate {
  std::string node;
  std::string fate;
};

struct Miss {
  std::string rule;
  Names nodes;
  std::string reason;
};

struct Statistics {
  std::optional<double> min, median, mean, p90, p99, max;

  std::optional<double> typical() const { return median ? median : mean; }
};

Statistics statistics_of(std::vector<double> samples);

struct Ceilings {
  double flops_per_s = 0;
  double bytes_per_s = 0;
  double launch_ms = 0;  // What a layer costs that does next to nothing.
};

struct Advice {
  std::string message;
  Names layers;
  double gain_ms = 0;  // At most.
};

// One of the runs in a log.
struct RunSummary {
  std::string status;
  std::string command;
  std::optional<double> throughput_qps;
  std::optional<double> compute_mean_ms;
  std::optional<double> build_s;
};

// How far a tensor is from its right values, as a share of the largest of those. Empty where that is not finite.
struct TensorError {
  std::string node;
  std::string tensor;
  std::optional<double> error;
  std::optional<double> own_error;  // From the right inputs. Also empty where it was not measured.
  bool is_bad = false;
};

struct Report {
  std::string kind;     // "onnx", "engine", "profile", "tensorrt-layers", ...
  std::string runtime;  // "cutaway", "tensorrt" or "onnxruntime"
  std::string runtime_version;
  std::string model;
  std::string device;
  std::string precision;
  Properties properties;

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> bindings;  // Inputs and outputs, where the source does not say which is which.
  std::optional<int64_t> weight_bytes;
  std::optional<int64_t> activation_bytes;

  std::vector<Layer> layers;  // In the order that they run in.
  std::vector<Fate> fates;    // Of the ONNX nodes that are in no layer.
  std::vector<Miss> misses;
  std::map<std::string, std::string> node_modules;  // For nodes whose names do not tell theirs: "/a/b".

  std::string status;  // "passed", "failed" or "incomplete"
  std::optional<double> build_s;
  std::optional<int64_t> iterations;
  std::optional<int64_t> profile_iterations;
  std::optional<double> throughput_qps;
  Statistics latency;  // With the copies to and from the device, if those were timed.
  Statistics compute;
  std::vector<double> samples;  // Of `compute`, in order. Long series are thinned.
  std::string timed_by;         // How the layers were timed.
  std::optional<Ceilings> ceilings;
  std::vector<RunSummary> runs;
  std::vector<TensorError> errors;  // From `cutaway debug`.

  Diagnostics diagnostics;

  void set_samples(const std::vector<double>& compute_ms);
  void add_finding(Severity severity, const Error& finding);

  std::optional<double> layers_ms() const;
  std::optional<double> total_ms() const;      // Of one run: as measured without profiling, or else the layers' sum.
  std::optional<double> remainder_ms() const;  // The measured time less the layers' sum.
};

}  // namespace cutaway::report
