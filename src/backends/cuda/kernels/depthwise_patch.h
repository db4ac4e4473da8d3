#pragma once

#include "backends/cuda/kernels/product.h"

namespace cutaway::cuda {

// What one thread of a depthwise convolution computes: the host's side of depthwise_patch.cuh.
struct Patch {
  int64_t lanes = 1;  // Channels.
  int64_t down = 1;
  int64_t across = 1;

  int64_t pixels_read(const Product& product) const;
  int64_t instructions(const Product& product) const;  // Roughly, as are the registers.
  int64_t registers(const Product& product) const;
  void define(SourceText& text, const Product& product) const;  // Includes Product::define().
};

std::string to_string(const Patch& patch);

// Those that the image's alignment and a thread's registers allow.
std::vector<Patch> possible_patches(const Product& product);

PackedInput depthwise_weights(const Product& product);

}  // namespace cutaway::cuda
