#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace cutaway::trtexec {

// Each line of the text, behind trtexec's prefix. Levels I and V go to standard output, and W and E to standard error.
void print_at(char level, std::string_view text);

template <class... Args>
void inform(std::string_view pattern, const Args&... arguments) {
  print_at('I', formatted(pattern, arguments...));
}

template <class... Args>
void warn(std::string_view pattern, const Args&... arguments) {
  print_at('W', formatted(pattern, arguments...));
}

std::string dimensions(const Ints& shape);  // "1x3x224x224"

}  // namespace cutaway::trtexec
