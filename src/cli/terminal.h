#pragma once

#include <cstdio>
#include <string>

#include "engine/options.h"

namespace cutaway::cli {

bool takes_colour(std::FILE* stream);  // It is a terminal, and NO_COLOR is not set.

// A bar on standard error, if that is a terminal. It appears only once the work has lasted long enough to notice.
void show_progress(const Progress& progress);
void erase_progress();

void print_log_line(const std::string& line);  // On standard error, with the seconds since the start.

}  // namespace cutaway::cli
