#pragma once

#include <string>

// What the environment's variables say. One that is set to nothing counts as not set.
namespace cutaway {

std::string environment(const char* variable, std::string otherwise = "");

// Where tactics and compiled kernels are kept: $CUTAWAY_CACHE_DIR, else `cutaway` in the user's cache folder.
std::string cache_folder();

std::string temporary_root(std::string otherwise = "/tmp");  // $TMPDIR
std::string python_program();                                // $CUTAWAY_PYTHON, else python3

std::string with_home(std::string path);  // Expands a leading `~/`, for a path that no shell has seen.

}  // namespace cutaway
