#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/cuda/libraries/tactics.h"

namespace cutaway::cuda {

// The libraries' fast kernels want this of every address.
constexpr int64_t kLibraryAlignment = 16;

// One call of a library. Its step's inputs are the operands, then the bias and the residual if it has them, which are
// of the result's type.
struct Call {
  Op anchor;
  std::vector<View> operands;
  Ints result_shape;
  DType result_dtype = DType::f32;
  SimpleEpilogue epilogue;
  int choice = 0;  // Its place in the library's own ranking of its kernels.
};

struct RoutedOperand {
  View view;
  bool copied = false;  // The library gets a dense copy of the view, in the operand's own type.
};

// How one library computes one group's anchor.
struct Route {
  std::string library;
  std::vector<RoutedOperand> operands;
  int choices = 1;  // How many of its kernels are worth timing, where it has no rival.
  bool (*fuses)(const SimpleEpilogue& epilogue, DType operands, DType result) = nullptr;
  std::unique_ptr<Step> (*build)(const Call& call, const LibrarySettings& settings) = nullptr;  // Null if refused.
};

std::optional<Route> cublas_product(const Group& group);  // Also of pointwise convolutions.
std::optional<Route> cudnn_convolution(const Group& group);
std::optional<Route> cudnn_attention(const Group& group, const Target& target);

bool cublas_takes_matrix(const View& view);
bool cudnn_takes_attention(const Op& attention, const Types& operands, const Target& target);
bool cudnn_takes_heads(const View& view);  // Queries, keys or values.

// By NumPy's rule.
View broadcast_to(View view, const Ints& sizes);

inline int64_t offset_bytes(const View& view) { return view.offset * static_cast<int64_t>(byte_size(view.dtype)); }

}  // namespace cutaway::cuda
