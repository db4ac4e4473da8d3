#pragma once

#include <memory>

#include "backends/backend.h"

namespace cutaway::reference {

// Runs each group's nodes one by one on the reference evaluator. It is slow, and shares no code with any kernel.
std::unique_ptr<Backend> make_reference_backend(const BackendOptions& options);

// The same step for any device, which waits while the host computes.
std::unique_ptr<Step> make_host_step(const Group& group, const Device& device);

}  // namespace cutaway::reference
