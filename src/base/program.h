#pragma once

#include <string>

namespace cutaway {

std::string own_file();  // The executable or the shared library that this code is part of.

// The path of the `cutaway` program, for starting a worker. It is found also from the Python module, the C++ library
// and a test. Throws missing-library if it is not there.
std::string program_path();

}  // namespace cutaway
