#include "backends/cuda/driver/callers_context.h"

#include <optional>

#include "backends/cuda/driver/api.h"

namespace cutaway::cuda {
namespace {

thread_local int depth = 0;
thread_local std::optional<CUcontext> displaced;

}  // namespace

CallersContext::CallersContext() { ++depth; }

CallersContext::~CallersContext() {
  if (--depth > 0 || !displaced) return;
  driver().cuCtxSetCurrent(*displaced);
  displaced.reset();
}

void CallersContext::remember() noexcept {
  CUcontext current = nullptr;
  if (depth > 0 && !displaced && driver().cuCtxGetCurrent(&current) == CUDA_SUCCESS) displaced = current;
}

}  // namespace cutaway::cuda
