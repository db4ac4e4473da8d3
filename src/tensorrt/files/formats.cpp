#include <algorithm>
#include <cctype>

#include "report/scan.h"
#include "tensorrt/files/layers.h"

namespace cutaway::tensorrt {
namespace {

using namespace report;

constexpr std::pair<Text, DType> kTypeWords[] = {
    {"fp32", DType::f32},     {"float", DType::f32},     {"fp16", DType::f16},    {"half", DType::f16},
    {"bf16", DType::bf16},    {"bfloat16", DType::bf16}, {"int8", DType::i8},     {"uint8", DType::u8},
    {"int32", DType::i32},    {"int64", DType::i64},     {"int4", DType::i4},     {"bool", DType::boolean},
    {"fp8", DType::f8e4m3fn}, {"fp4", DType::f4e2m1},    {"e8m0", DType::f8e8m0},
};

constexpr std::pair<Text, int> kWidths[] = {
    {"thirty-two wide", 32}, {"sixteen wide", 16}, {"four wide", 4}, {"two wide", 2}};

// By the names of TensorRT's TensorFormat.
std::string layout_in(Text words) {
  const bool is_3d = contains(words, "3 spatial");
  if (contains(words, "column stride")) return contains(words, "channel == 4") ? "DLA_HWC4" : "DLA_LINEAR";
  for (const auto& [word, width] : kWidths) {
    if (contains(words, word)) return formatted("{}{}", is_3d ? "CDHW" : "CHW", width);
  }
  if (contains(words, "channel major"))
    return formatted("{}HWC{}", is_3d ? "D" : "", between(words, "channel % ", " "));
  return contains(words, "row major") || contains(words, "linear") ? "LINEAR" : "";
}

}  // namespace

void read_format(std::string_view words, Port& port) {
  std::string lower(words);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  if (const std::string layout = layout_in(lower); !layout.empty()) port.layout = layout;
  std::ranges::replace_if(lower, [](unsigned char c) { return !std::isalnum(c); }, ' ');
  for (const Text word : split_outside_brackets(lower, " ")) {
    for (const auto& [name, dtype] : kTypeWords) {
      if (word == name || (word.starts_with('k') && word.substr(1) == name)) port.dtype = dtype;
    }
  }
}

}  // namespace cutaway::tensorrt
