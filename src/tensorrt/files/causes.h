#pragma once

#include <string_view>

namespace cutaway::tensorrt {

// What one of TensorRT's messages really means.
struct Cause {
  std::string_view phrases;  // Any one of these, which `|` parts, is in the message.
  std::string_view headline;
  std::string_view explanation;
  std::string_view remedy;
  bool is_warning = false;  // A build goes on after it.
};

const Cause* find_cause(std::string_view message);

// Whether a message only follows from an earlier one, and explains nothing.
bool is_consequence(std::string_view message);

}  // namespace cutaway::tensorrt
