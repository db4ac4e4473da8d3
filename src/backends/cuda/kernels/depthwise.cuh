// Depthwise convolution of an image in global memory. Neighbouring threads take neighbouring channels.

extern "C" __global__ void __launch_bounds__(kThreads) depthwise(const Buffers buffers, const Word* weights) {
  let_next_kernel_start();
  prefetch_constants(buffers);
  constexpr unsigned kWords = kColumns / kLanes;
  constexpr unsigned kPatchesY = (kOutputsY + kPatchY - 1) / kPatchY;
  constexpr unsigned kPatchesX = (kOutputsX + kPatchX - 1) / kPatchX;
  constexpr unsigned kPatches = kBatch * kPatchesY * kPatchesX;
  const unsigned block = in_turn(buffers, blockIdx.x, gridDim.x);
  const unsigned thread = block * kThreads + threadIdx.x;
  const unsigned index = thread / kWords;
  if (kPatches * kWords % kThreads != 0 && index >= kPatches) return;
  Patch patch{int(index / (kPatchesY * kPatchesX)), int(index / kPatchesX % kPatchesY * kPatchY),
              int(index % kPatchesX * kPatchX), int(thread % kWords * kLanes)};

  Filter filter;
  load_filter(filter, weights, patch.channel);
  const int top = patch.y * kStrideY - kPadY;
  const int left = patch.x * kStrideX - kPadX;
  const T* corner = static_cast<const T*>(buffers.at[kImageBuffer]) + kImageOffset +
                    (patch.image * kImagePitch + top * kPitchY + left * kPitchX + patch.channel);

  wait_for_inputs();
  patch.load_epilogue(buffers);
  patch.compute(buffers, filter, [&](int down, int across) {
    const bool present = unsigned(top + down) < kSizeY && unsigned(left + across) < kSizeX;
    return present ? *reinterpret_cast<const Word*>(corner + (down * kPitchY + across * kPitchX)) : Word{};
  });
}
