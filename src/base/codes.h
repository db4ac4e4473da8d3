#pragma once

#include <span>

#include "base/diagnostic.h"

// Every kind of fault. Scripts match on these names, so a name is never changed or reused.
namespace cutaway::codes {

#define CUTAWAY_CODE(identifier, name, blame, explanation) extern const Code identifier;
#include "base/codes.inc"
#undef CUTAWAY_CODE

std::span<const Code* const> all();

}  // namespace cutaway::codes
