#pragma once

#include <memory>
#include <vector>

#include "backends/cuda/backend_on.h"

// Tactics that call cuBLASLt and cuDNN. Only building one loads its library.
namespace cutaway::cuda {

struct LibrarySettings {
  Gpu& gpu;
  Libraries available;
  bool tf32 = false;
  std::shared_ptr<CodeCache> code_cache;  // For cuDNN's plans. It may be null.
};

// Those that do the whole group in one call, then those that leave the epilogue to a kernel of ours.
// Fewer are offered where hand-written kernels are their rivals. `settings` must outlive the tactics.
std::vector<Tactic> library_tactics(const Group& group, const LibrarySettings& settings, bool has_rivals);

bool has_library_attention(const Node& attention, const LibrarySettings& settings);
bool library_reads_in_place(const Node& anchor, int operand, const View& view, const LibrarySettings& settings);

}  // namespace cutaway::cuda
