#pragma once

#include <cstddef>

namespace cutaway {

// If these bytes lie in a file that read_file() mapped, they stop taking the process's memory until they are next read.
void release_mapped_pages(const void* start, size_t bytes);

}  // namespace cutaway
