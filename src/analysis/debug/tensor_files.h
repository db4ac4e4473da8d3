#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "base/process.h"
#include "base/tensor.h"

namespace cutaway::debug {

// "/cnn/cnn.0/Conv_output_0" becomes "cnn_cnn.0_Conv_output_0".
std::string file_stem(const std::string& tensor);

// The name itself for a tensor's first value, and "name.trip1" and so on for later ones.
std::string name_of_trip(const std::string& tensor, int trip);

void make_folder(const std::string& path);  // With its parents.

// Saves tensors as they come, and holds none: as .npy files in a folder, or in an .npz under their exact names.
class TensorSaver {
 public:
  explicit TensorSaver(std::string path);

  std::string save(const std::string& tensor, const Tensor& values);  // Returns the file's path.
  void finish();
  const std::string& path() const { return path_; }

 private:
  std::string path_;
  std::optional<TemporaryFolder> drafts_;  // For an .npz.
  std::vector<std::pair<std::string, std::string>> entries_;
  std::map<std::string, int> trips_;
  std::set<std::string> stems_;
};

}  // namespace cutaway::debug
