#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/tensor.h"

// ONNX files. Weights stay in the mapped file, and are not read until something uses them.
namespace cutaway {

struct ModelFile {
  std::string name;  // For external data, the location that the model gives.
  Bytes bytes;
};

struct TensorFacts {
  std::string name;
  std::string type;  // As declared: "f32[batch,3,?,?]".
};

// What the file says of itself. No import is needed to tell these.
struct ModelFacts {
  int64_t ir_version = 0;
  std::string producer;                                    // With its version.
  std::vector<std::pair<std::string, int64_t>> opsets;     // By domain; the default one is "ai.onnx".
  std::vector<std::pair<std::string, int64_t>> operators;  // Counts, the commonest first. Subgraphs are included.
  std::vector<TensorFacts> inputs;                         // Without those that have an initializer.
  std::vector<TensorFacts> outputs;
  int64_t nodes = 0;
  int64_t parameters = 0;  // Elements of all initializers.
  int64_t weight_bytes = 0;
  std::vector<std::string> external_files;
};

struct ModelSource;  // In onnx/source.h.

// A parsed model, which may still break ONNX's rules. Copies share it.
class Model {
 public:
  // These throw where the content is no ONNX model, and say what it is instead.
  static Model load(const std::string& path);
  static Model from_bytes(Bytes bytes, const std::string& path);  // External data is sought beside `path`, if given.
  static Model from_files(std::vector<ModelFile> files);          // Takes what files() gave, and reads no disk.

  // The whole model: its own file, then each file of external data. Throws if one of those is missing.
  std::vector<ModelFile> files() const;

  const std::string& name() const;  // For messages: its path, or the name of its first file.
  ModelFacts facts() const;

  explicit Model(std::shared_ptr<const ModelSource> source) : source_(std::move(source)) {}
  const ModelSource& source() const { return *source_; }

 private:
  std::shared_ptr<const ModelSource> source_;
};

struct NamedTensor {
  std::string name;  // May be empty.
  Tensor tensor;
};

// Reads a `.pb` file that holds one TensorProto, or an optional with one. `path` is for messages.
NamedTensor parse_tensor_file(const Bytes& bytes, const std::string& path);

// The same, but the file may also hold a sequence.
std::vector<NamedTensor> parse_tensors_file(const Bytes& bytes, const std::string& path);

}  // namespace cutaway
