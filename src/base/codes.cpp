#include "base/codes.h"

#include <array>

namespace cutaway::codes {

#define CUTAWAY_CODE(identifier, name, blame, explanation) const Code identifier{name, Blame::blame, explanation};
#include "base/codes.inc"
#undef CUTAWAY_CODE

std::span<const Code* const> all() {
  static constexpr std::array table{
#define CUTAWAY_CODE(identifier, name, blame, explanation) &identifier,
#include "base/codes.inc"
#undef CUTAWAY_CODE
  };
  return table;
}

}  // namespace cutaway::codes
