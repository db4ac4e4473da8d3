#pragma once

#include <string>
#include <string_view>

namespace cutaway {

// Names come from the user's file, and must not move the cursor or change the terminal's settings.
// Spells out each control character but the tab and the line feed.
std::string without_controls(std::string_view text);

}  // namespace cutaway
