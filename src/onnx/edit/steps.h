#pragma once

#include <functional>

#include "base/json.h"
#include "onnx/edit/draft.h"

namespace cutaway::edit {

// Applies a batch of the editor's small steps, which `Edit` in web/src/contract.ts lists. The result may well be an
// invalid model: that is for the checker to say. Afterwards the nodes are sorted, weights that lost their last reader
// are gone, and the declared types downstream of a change are the inferred ones.
// `path` leads to the subgraph that the steps are about, as `GraphPath` there does; it is null for the main graph.
void apply_steps(Draft& draft, const Json& steps, const std::function<Tensor(int64_t upload)>& read_upload,
                 const Json& path = {});

}  // namespace cutaway::edit
