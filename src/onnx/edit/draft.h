#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "onnx/import.h"
#include "onnx/source.h"

namespace onnx {
class GraphProto;
class TensorProto;
}  // namespace onnx

namespace cutaway::edit {

// Tensors made by an edit are external data whose "files" are in memory, under these prefixes, until they are saved.
constexpr std::string_view kInMemory = "cutaway.memory/";
constexpr std::string_view kInMemoryForDataFile = "cutaway.memory/external/";

// A model that is being changed. It works on ONNX's own messages, so whatever an edit does not touch survives, unknown
// fields included. Weights are shared with the model that it came from, and are never copied.
class Draft {
 public:
  explicit Draft(const Model& model);

  Model model() const;       // As it stands.
  Imported analyse() const;  // The checker's findings, with the types and the constants.

  onnx::ModelProto& proto() { return *proto_; }
  onnx::GraphProto& graph();
  int64_t opset() const;

  std::string fresh_name(const std::string& stem);  // No tensor or node had it when the draft began, or since.

  Tensor read(const onnx::TensorProto& stored) const;
  void store(onnx::TensorProto& stored, const Tensor& tensor);  // Keeps its name.
  void set_weight(const std::string& name, const Tensor& tensor);
  std::string add_weight(const std::string& stem, const Tensor& tensor);

  std::vector<std::string> changes;  // What was done, for people: "folded 12 nodes".

 private:
  ModelSource files_;  // Without a skeleton or syntax.
  std::shared_ptr<onnx::ModelProto> proto_;
  std::unordered_set<std::string> names_;
};

Model blank_model();

// The file of a model as it stands after edits. Its external data, on disk or in memory, keeps its locations.
Bytes file_of(const ModelSource& source);

// Readers see the old file or the new one. Weights that were external stay so, in `path` + ".data", and so do all
// large ones where the model would pass protobuf's 2 GB. Returns the files that it wrote.
std::vector<std::string> save_model(const Model& model, const std::string& path);

}  // namespace cutaway::edit
