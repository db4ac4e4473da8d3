#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.h"

namespace cutaway {

// A session of the ONNX Runtime that the user has installed. It throws missing-library or runtime-failure.
class OrtSession {
 public:
  struct Options {
    std::optional<int> gpu;
    bool tf32 = false;
    int threads = 0;
    std::string profile_prefix;  // If it is given, the session profiles itself into a file whose path begins so.
  };

  static std::string version();
  static std::string library_path();

  OrtSession(const std::string& model_path, const Options& options);

  void set_inputs(NamedTensors inputs, std::vector<std::string> output_names);
  void run();
  std::string end_profiling();  // Returns the file's path.

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  Handle session_{nullptr, nullptr};
  NamedTensors inputs_;
  std::vector<Handle> values_;
  std::vector<std::string> output_names_;
};

}  // namespace cutaway
