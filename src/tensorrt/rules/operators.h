#pragma once

#include <string_view>

#include "tensorrt/rules/version.h"

namespace cutaway::tensorrt {

// Each field is the first release known to have it.
struct Support {
  std::string_view name;
  Version imported;
  // Types of the first operand, as the parser's documentation lists them. Its importers sometimes take more.
  Version integers = kNever;
  Version booleans = kNever;
  Version bfloat16 = kNever;
};

const Support* find_support(std::string_view op_type);  // Null if no release imports it.

// How to do without an operator that a release lacks.
std::string_view substitute_for(std::string_view op_type);

}  // namespace cutaway::tensorrt
