#include "tensorrt/rules/version.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/codes.h"

namespace cutaway::tensorrt {
namespace {

using Numbers = std::array<int, 3>;

// Between 10.3 and 11.1 the parser's changelog dates every change, so each of those releases is known too.
constexpr Version kStudied[] = {{5, 1}, {8, 0}, {8, 2}, {8, 5}, {8, 6}, {10, 3}};
constexpr Version kNewest{11, 1};

struct JetPack {
  Numbers first;  // It and those after it, up to the next row or the next major release.
  std::string_view name;
  Version tensorrt;
};

// From NVIDIA's JetPack release pages, the README of Deep-Learning-Accelerator-SW and Torch-TensorRT's documentation.
constexpr JetPack kJetPacks[] = {
    {{4, 2, 0}, "4.2", {5, 1}},   {{4, 3, 0}, "", {}},         {{4, 6, 0}, "4.6", {8, 0}},
    {{4, 6, 1}, "4.6.1", {8, 2}}, {{5, 0, 0}, "5.0", {8, 4}},  {{5, 1, 0}, "5.1", {8, 5}},
    {{6, 0, 0}, "6.0", {8, 6}},   {{6, 1, 0}, "6.1", {10, 3}}, {{7, 2, 2}, "7.2.2", {11, 4}},
};

Error unknown_target(std::string_view text) {
  return Error(codes::usage, "the target `{}` is not known", text)
      .help("name TensorRT 5.1, 8.0, 8.2, 8.5, 8.6, 10.3, 10.7 or 11, as in `--target tensorrt:8.5`")
      .help("or name JetPack 4.2, 4.6, 4.6.1, 5.0, 5.1, 6.0, 6.1, 6.2 or 7.2.2, as in `--target jetpack:6.2`");
}

// "8.5.2.2" gives 8, 5 and 2. A number that is left out is -1.
std::optional<Numbers> parse_numbers(std::string_view text) {
  Numbers numbers{-1, -1, -1};
  for (size_t i = 0;; ++i) {
    int number = 0;
    const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (fault != std::errc() || number < 0) return {};
    if (i < numbers.size()) numbers[i] = number;
    text.remove_prefix(end - text.data());
    if (text.empty()) return numbers;
    if (!text.starts_with('.')) return {};
    text.remove_prefix(1);
  }
}

Version rules_for(const Version& release) {
  const auto next = std::ranges::lower_bound(kStudied, release);
  return next == std::end(kStudied) ? std::min(release, kNewest) : *next;
}

std::optional<Target> tensorrt_target(const Numbers& numbers) {
  const Version release{numbers[0], numbers[0] == kNewest.major && numbers[1] < 0 ? kNewest.minor : numbers[1]};
  if (release.minor < 0 || release.major < kStudied[0].major || release.major > kNewest.major) return {};
  return Target{formatted("TensorRT {}", release), release, rules_for(release)};
}

std::optional<Target> jetpack_target(Numbers numbers, std::string_view spelling) {
  numbers[2] = std::max(numbers[2], 0);
  const auto after = std::ranges::upper_bound(kJetPacks, numbers, {}, &JetPack::first);
  if (after == std::begin(kJetPacks)) return {};
  const JetPack& row = *std::prev(after);
  if (row.name.empty() || row.first[0] != numbers[0]) return {};
  return Target{formatted("JetPack {} (TensorRT {})", spelling, row.tensorrt), row.tensorrt, rules_for(row.tensorrt)};
}

}  // namespace

std::string to_string(const Version& version) { return formatted("{}.{}", version.major, version.minor); }

Target parse_target(std::string_view text) {
  const size_t colon = text.find(':');
  std::string product(text.substr(0, colon));
  std::ranges::transform(product, product.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const std::string_view spelling = colon == std::string_view::npos ? "" : text.substr(colon + 1);
  std::optional<Target> target;
  if (const std::optional<Numbers> numbers = parse_numbers(spelling)) {
    if (product == "tensorrt") target = tensorrt_target(*numbers);
    if (product == "jetpack") target = jetpack_target(*numbers, spelling);
  }
  if (!target) throw unknown_target(text);
  return *target;
}

std::string with_jetpack(const Version& version) {
  const auto row = std::ranges::find_if(kJetPacks, [&](const JetPack& each) { return each.tensorrt >= version; });
  const bool is_near = row != std::end(kJetPacks) && row->tensorrt.major == version.major;
  return is_near ? formatted("TensorRT {} (JetPack {})", version, row->name) : formatted("TensorRT {}", version);
}

}  // namespace cutaway::tensorrt
