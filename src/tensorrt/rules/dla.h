#pragma once

#include "tensorrt/rules/dla_layers.h"

namespace cutaway::tensorrt {

enum class Device : uint8_t { dla, gpu, none };  // `none`: it is folded while building, and never runs.

struct Placement {
  const OnnxNode* node = nullptr;
  Device device = Device::none;
  Breach breach;  // Why it is on the GPU.
};

struct Subgraph {
  std::vector<const OnnxNode*> nodes;
  int64_t bytes_in = 0;  // From the GPU's layers, and to them, in fp16.
  int64_t bytes_out = 0;
};

// Neighbouring fall-backs, and what it would bring to get them all onto the DLA.
struct Change {
  std::vector<const OnnxNode*> nodes;
  std::vector<std::string> remedies;
  size_t subgraphs_after = 0;
};

struct DlaVerdict {
  std::vector<Placement> placements;  // One for each node of the main graph, in its order.
  std::vector<Subgraph> subgraphs;
  std::vector<Change> changes;  // Those that merge subgraphs, with the best first.
};

// Predicts how TensorRT divides a valid network between one DLA core and the GPU, in fp16.
DlaVerdict dla_verdict(const Network& network, const Dla& dla);

}  // namespace cutaway::tensorrt
