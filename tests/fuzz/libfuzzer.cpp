// What libFuzzer calls, under `./dev fuzz`. CUTAWAY_HARNESS names the harness, and CUTAWAY_FINDINGS a folder.
// Only a crash ends the run: any other finding is printed and kept, once for each kind.
#include <algorithm>
#include <cstdio>
#include <set>

#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"
#include "fuzz/harnesses.h"

namespace cutaway::fuzz {
namespace {

std::string current_input;

const Harness& chosen() {
  static const Harness& harness =
      *std::ranges::find(harnesses(), std::string_view(std::getenv("CUTAWAY_HARNESS")), &Harness::name);
  return harness;
}

void keep(std::string_view finding) {
  const std::string path =
      formatted("{}/{}-{}", std::getenv("CUTAWAY_FINDINGS"), chosen().name, digest(current_input).substr(0, 8));
  write_file(path, {current_input});
  std::fputs(formatted("finding: {} in {}\n", finding, path).c_str(), stderr);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier)
#pragma GCC visibility push(default)
extern "C" {

[[gnu::weak]] size_t LLVMFuzzerMutate(char* data, size_t size, size_t capacity);  // The ordinary build has none.

void __ubsan_on_report() { keep("undefined behaviour"); }

size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t capacity, unsigned seed) {
  static const std::vector<std::string> seeds = chosen().seeds();
  Chance chance(seed);
  if (chance.one_in(chosen().name.ends_with("model") ? 20 : 3)) return LLVMFuzzerMutate(data, size, capacity);
  return chosen()
      .mutated(size < 8 || chance.one_in(4) ? chance.pick(seeds) : std::string(data, size), chance)
      .copy(data, capacity);
}

int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static std::set<std::string> kinds;
  const std::string finding = try_input(chosen(), current_input.assign(data, size)).finding;
  std::string kind = finding.substr(0, 50);
  std::erase_if(kind, [](unsigned char letter) { return std::isalpha(letter) == 0; });
  if (!finding.empty() && kinds.insert(kind).second) keep(finding);
  return 0;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)

}  // namespace cutaway::fuzz
