#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "engine/debug_tensor.h"

namespace cutaway::debug {

// Writes debug tensors into the working folder, under the names and in the forms that trtexec gives them.
class TrtexecWriter {
 public:
  // `assigned` is --saveDebugTensors, from tensor to file. `formats` is --saveAllDebugTensors: any of "summary",
  // "numpy", "string" and "raw". Another one is a usage error.
  TrtexecWriter(std::map<std::string, std::string> assigned, std::vector<std::string> formats);

  void write(const DebugTensor& tensor);
  void finish(const std::string& engine_name, const std::string& command_line) const;  // Writes the summary, if asked.

 private:
  bool wants(const std::string& format) const;

  std::map<std::string, std::string> assigned_;
  std::vector<std::string> formats_;
  int count_ = 0;
  Json summaries_ = Json::array();
};

}  // namespace cutaway::debug
