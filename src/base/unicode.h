#pragma once

#include <cstdint>
#include <string>

namespace cutaway {

void append_utf8(std::string& text, char32_t code);

// What Windows calls ANSI in the West, and so the likeliest meaning of a byte that is not UTF-8.
char32_t from_windows_1252(uint8_t byte);

}  // namespace cutaway
