#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fuzz/mutate.h"

namespace cutaway::fuzz {

// One of our readers, with inputs that it takes and a way to spoil them.
struct Harness {
  std::string_view name;
  std::vector<std::string> (*seeds)();
  std::string (*mutated)(std::string input, Chance& chance);
  void (*read)(const std::string& input);
};

const std::vector<Harness>& harnesses();

struct Verdict {
  bool is_accepted = false;
  std::string finding;  // What was thrown, if that was no refusal but a fault of ours.
};

Verdict try_input(const Harness& harness, const std::string& input);

}  // namespace cutaway::fuzz
