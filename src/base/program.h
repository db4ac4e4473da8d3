#pragma once

#include <string>

namespace cutaway {

// The path of the `cutaway` program, for starting a worker. It is found also from the Python module, the C++ library
// and a test. Throws missing-library if it is not there.
std::string program_path();

}  // namespace cutaway
