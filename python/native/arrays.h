#pragma once

#include <nanobind/nanobind.h>

#include "cutaway/engine.h"

namespace cutaway::v1 {

// Runs an Engine or a Context on dicts of arrays, without the GIL, and returns a dict. An array is anything that has
// DLPack or the buffer protocol, or else a pair of such an array and the name of the type that its bits have.
// New outputs are NumPy's if `as_numpy` and they are on the host: then types that NumPy lacks come as unsigned
// integers.
template <class Runner>
nanobind::dict run_on_arrays(Runner& runner, const nanobind::dict& inputs, const nanobind::dict& buffers,
                             uintptr_t stream, bool wait, bool as_numpy);

nanobind::object to_numpy(Tensor tensor);  // Of one on the host, with the same stand-ins.

}  // namespace cutaway::v1
