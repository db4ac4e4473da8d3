#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "backends/cuda/driver/gpu.h"

namespace cutaway::cuda {

struct MappedProduct;

// A constant input, in the order that one kernel wants it. The kernel gets their addresses after `Buffers`.
struct PackedInput {
  int input = 0;
  Tensor constant;
  std::string layout;  // Equal for equal packings of the one constant, which then share their memory.
  std::function<Tensor()> pack;
};

// An input that the copy engine reads. The kernel gets their maps as its last parameters.
struct MappedInput {
  int input = 0;
  size_t byte_offset = 0;
  TensorMapLayout layout;
};

// A hand-written kernel, fitted to one group. Making one needs no GPU, and is cheap until `source` is called.
struct Blueprint {
  std::string name;
  std::function<KernelSource()> source;
  std::vector<PackedInput> weights;
  std::vector<MappedInput> mapped;
};

// Each lists the likely fastest first, and is empty for a group that it does not suit. The group must outlive them.
std::vector<Blueprint> hopper_products(const Group& group, const Target& target);
std::vector<Blueprint> warp_products(const Group& group, const Target& target);
std::vector<Blueprint> first_layers(const Group& group, const Target& target);
std::vector<Blueprint> depthwise_convolutions(const Group& group, const Target& target);
std::vector<Blueprint> depthwise_mma(const Group& group, const Target& target);
std::vector<Blueprint> hopper_attentions(const Group& group, const Target& target);
std::vector<Blueprint> warp_attentions(const Group& group, const Target& target);
std::vector<Blueprint> blueprints(const Group& group, const Target& target);  // All of the above.

// The same for two groups that run as one step. See Backend::joint_tactics().
std::vector<Blueprint> first_layers_then_pool(const Group& first, const Group& second, const Target& target);
std::vector<Blueprint> two_products(const Group& first, const Group& second, const Target& target);
std::vector<Blueprint> hopper_sums(const Group& first, const Group& second, const Target& target);
std::vector<Blueprint> products_then_depthwise(const Group& first, const Group& second, const Target& target);
std::vector<Blueprint> mapped_hopper_products(const MappedProduct& layers, const Target& target);
std::vector<Blueprint> mapped_warp_products(const MappedProduct& layers, const Target& target);
std::vector<Blueprint> joint_blueprints(const Group& first, const Group& second, const Target& target);

// See Backend::keeping_tactics().
std::vector<Blueprint> two_kept_products(const Group& first, const Group& second, const Target& target);

// Copies of two groups that both number their buffers as their joint step does.
std::pair<Group, Group> with_joint_inputs(const Group& first, const Group& second);

bool epilogue_reads(const Group& group, int input);
bool has_tensor_cores_for(DType dtype, const Target& target);
bool has_vectors(const View& view, DType dtype);  // Whether its last axis is whole aligned runs of eight `dtype`.

// The text of a kernel: the preamble and the shared instructions, then constants, then the templates that use them.
class SourceText {
 public:
  explicit SourceText(const Group& group);

  struct Constant {
    std::string_view name;
    int64_t value;
  };
  SourceText& define(std::initializer_list<Constant> constants);
  SourceText& alias(std::string_view name, DType dtype);
  SourceText& add(std::string_view code);
  SourceText& include(std::initializer_list<std::string_view> files);

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace cutaway::cuda
