#pragma once

#include <string>
#include <vector>

#include "engine/engine.h"
#include "io/image.h"

// A model's inputs and outputs, in files.
namespace cutaway {

struct InputFiles {
  std::string folder;                    // Holds input_0, input_1, ... Or else it is an .npz.
  std::vector<std::string> assignments;  // "NAME=FILE". A bare "FILE" goes by the names in it, or to the next input.
  ImageOptions image;
  uint64_t seed = 0;  // For the inputs that are made up.

  bool empty() const { return folder.empty() && assignments.empty(); }
};

// The inputs that the files give, which may be only some. Floats or integers of another width are converted, and that
// is added to `notes` once. Shapes and other types are left for the engine to check.
// An image takes the size that `shapes` has for its input, where the model leaves that open.
NamedTensors read_inputs(const InputFiles& files, const std::vector<TensorInfo>& inputs, const NamedShapes& shapes,
                         Diagnostics& notes);

Tensor read_tensor(const std::string& path);  // .npy or .pb

// Writes output_0.npy, output_1.npy, ... into a folder that it makes if need be, and returns their paths.
std::vector<std::string> write_outputs(const std::string& folder, const std::vector<Tensor>& outputs);

}  // namespace cutaway
