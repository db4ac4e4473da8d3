#pragma once

#include "analysis/trtexec/flags.h"
#include "engine/description.h"
#include "engine/options.h"

namespace cutaway::trtexec {

struct Shapes {
  NamedShapes build;
  NamedShapes least;
  NamedShapes most;
  NamedShapes run;
};

Shapes read_shapes(const Flags& flags, const std::vector<TensorInfo>& inputs, bool quietly = false);

}  // namespace cutaway::trtexec
