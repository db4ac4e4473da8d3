#pragma once

#include "tensorrt/rules/site.h"
#include "tensorrt/rules/version.h"

namespace cutaway::tensorrt {

enum class Chip : uint8_t { xavier, orin };

struct Dla {
  Chip chip = Chip::orin;
  Version version;  // Of TensorRT.
};

// A limit that keeps a node off the DLA.
struct Breach {
  std::string reason;
  std::string remedy;  // Empty if none is known.
};

// Judges one node on its own, in fp16. Its operands and its first result must have known types.
std::optional<Breach> dla_breach(const Site& site, const Dla& dla);

}  // namespace cutaway::tensorrt
