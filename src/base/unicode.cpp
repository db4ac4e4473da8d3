#include "base/unicode.h"

#include <string_view>

namespace cutaway {

void append_utf8(std::string& text, char32_t code) {
  const int following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(following == 0 ? code : (0xff80 >> following & 0xff) | code >> 6 * following);
  for (int i = following; i-- > 0;) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
}

// It is Latin-1, with quotes, dashes and a few more letters in place of the controls from 0x80 to 0x9f.
char32_t from_windows_1252(uint8_t byte) {
  constexpr std::u16string_view kExtras = u"€\ufffd‚ƒ„…†‡ˆ‰Š‹Œ\ufffdŽ\ufffd\ufffd‘’“”•–—˜™š›œ\ufffdžŸ";
  static_assert(kExtras.size() == 0x20);
  return byte >= 0x80 && byte < 0xa0 ? kExtras[byte - 0x80] : byte;
}

}  // namespace cutaway
