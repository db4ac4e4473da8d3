#pragma once

#include <string>
#include <string_view>

namespace cutaway {

enum class InPlace : bool { refuse, allow };  // Whether the output may be the input itself, as an edited model may.

// Throws a usage error if `output`, which `option` named, is the file `input` or holds that model's external data.
void refuse_overwriting(std::string_view option, const std::string& output, const std::string& input,
                        InPlace in_place = InPlace::refuse);

}  // namespace cutaway
