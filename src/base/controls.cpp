#include "base/controls.h"

#include "base/text.h"

namespace cutaway {

std::string without_controls(std::string_view text) {
  std::string result;
  for (const unsigned char byte : text) {
    if ((byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7f) {
      result += formatted("\\x{:02x}", int{byte});
    } else {
      result += static_cast<char>(byte);
    }
  }
  return result;
}

}  // namespace cutaway
