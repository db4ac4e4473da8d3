#pragma once

#include <compare>
#include <string>
#include <string_view>

namespace cutaway::tensorrt {

struct Version {
  int major = 0;
  int minor = 0;
  auto operator<=>(const Version&) const = default;
};

constexpr Version kNever{1000, 0};

std::string to_string(const Version& version);  // "8.5"

// What a model is to be deployed on.
struct Target {
  std::string name;  // "TensorRT 8.5", or "JetPack 6.2 (TensorRT 10.3)"
  Version release;
  Version rules;  // The same, or the next release whose rules are known. What that refuses, `release` refuses too.
};

// Reads "tensorrt:8.5" or "jetpack:6.2". Throws a usage error that lists the choices.
Target parse_target(std::string_view text);

// "TensorRT 8.6 (JetPack 6.0)": a release, with the first JetPack that has it.
std::string with_jetpack(const Version& version);

}  // namespace cutaway::tensorrt
