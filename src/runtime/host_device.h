#pragma once

#include <memory>
#include <string>

#include "runtime/device.h"

namespace cutaway {

// The host's own memory, with streams that do their work at once. Its memory may outlive it.
std::unique_ptr<Device> make_host_device(std::string name, std::string description);

}  // namespace cutaway
