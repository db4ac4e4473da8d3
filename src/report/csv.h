#pragma once

#include <string>
#include <vector>

namespace cutaway::report {

// One line of a CSV file. Text that a spreadsheet would take for a formula gets an apostrophe in front.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace cutaway::report
