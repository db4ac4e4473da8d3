#pragma once

#include <cstdint>
#include <string_view>

namespace cutaway {

// What may be traded for speed. `fp32` trades nothing: the model runs in its own types.
enum class Precision : uint8_t { fp32, tf32, fp16, bf16 };

constexpr std::string_view to_string(Precision precision) {
  if (precision == Precision::fp32) return "fp32";
  if (precision == Precision::tf32) return "tf32";
  return precision == Precision::fp16 ? "fp16" : "bf16";
}

}  // namespace cutaway
