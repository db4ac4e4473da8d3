#pragma once

#include <map>
#include <memory>
#include <string>

#include "onnx/syntax.h"

namespace onnx {
class ModelProto;
}

namespace cutaway {

struct ExternalFile {
  Bytes bytes;
  std::string fault;  // Why it could not be opened, if so.
};

// All that a Model holds.
struct ModelSource {
  std::string name;
  Bytes bytes;             // The file that the model was read from.
  bool is_edited = false;  // If so, `bytes` serves only for the elements of the large tensors.
  // The file without the elements of its large tensors: see onnx/wire.h.
  std::shared_ptr<const onnx::ModelProto> skeleton;
  OnnxModel syntax;
  std::map<std::string, ExternalFile> external_files;  // By location.

  // Shares the file's memory, except for types narrower than a byte. Throws if the data is missing or short.
  Tensor tensor(const StoredTensor& stored) const;
};

}  // namespace cutaway
