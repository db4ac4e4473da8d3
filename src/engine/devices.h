#pragma once

#include <memory>
#include <string>

#include "backends/backend.h"
#include "engine/journal.h"

namespace cutaway {

// The back end that `options.device` names. For "auto", `reason` gets why that one was taken.
std::unique_ptr<Backend> open_backend(const BuildOptions& options, std::shared_ptr<CodeCache> code_cache,
                                      Journal& journal, std::string& reason);

// Whether this machine has the device that `name` stands for.
bool is_available(const std::string& name);

}  // namespace cutaway
