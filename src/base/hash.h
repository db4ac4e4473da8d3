#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cutaway {

// XXH3, for checksums and cache keys. Stored files rely on these values staying the same.
uint64_t hash_bytes(std::string_view bytes);
std::string digest(std::string_view bytes);  // 128 bits, as 32 hexadecimal digits.

}  // namespace cutaway
