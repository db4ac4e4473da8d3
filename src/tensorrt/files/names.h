#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What a layer's name tells of it.
namespace cutaway::tensorrt {

// A region that Myelin or DLA compiles whole. Only its ends are named, and each of those may be a fusion.
struct NodeRange {
  std::vector<std::string> first;
  std::vector<std::string> last;
};

// An operation of a generated kernel.
struct KernelOp {
  std::string word;                        // "group norm"
  std::vector<std::string_view> op_types;  // The ONNX operators that it may come from.
};

struct DecodedName {
  std::string type;                // Where the name's form tells it.
  std::vector<std::string> parts;  // The nodes, or weights, that were fused.
  std::vector<NodeRange> ranges;
  std::vector<KernelOp> kernel_ops;
  bool is_mangled = false;   // Myelin has turned the dots in `parts` to underscores.
  bool is_inserted = false;  // TensorRT added the layer, so it has no node.

  // For one that prepares an input of another layer.
  std::string serves;
  int served_input = 0;
};

DecodedName decode_name(std::string_view name);

bool looks_like_tensor(std::string_view part);  // Such as a weight that was fused in.

}  // namespace cutaway::tensorrt
