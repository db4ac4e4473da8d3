#pragma once

#include <bit>
#include <cstdint>

#include "base/dtype.h"

// Encodings of the floats narrower than 32 bits.
namespace cutaway {

uint16_t encode_small_float(DType dtype, double value, bool saturate);
double decode_small_float(DType dtype, uint16_t bits);
double largest_small_float(DType dtype);

inline uint16_t f16_from_f32(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffffU;
  // Next to 0.5, f32 has the spacing of f16's subnormals, so the addition does the rounding.
  const uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000U;
  const uint32_t normal = (magnitude - (112U << 23) + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
  const uint32_t special = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
  const uint32_t finite = magnitude < (113U << 23) ? subnormal : normal;
  return static_cast<uint16_t>(((bits >> 16) & 0x8000U) | (magnitude >= (143U << 23) ? special : finite));
}

inline float f32_from_f16(uint16_t bits) {
  const uint32_t shifted = (bits & 0x7fffU) << 13;
  const uint32_t finite = std::bit_cast<uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F);
  const uint32_t magnitude = (bits & 0x7c00U) == 0x7c00U ? shifted | 0x7f800000U : finite;
  return std::bit_cast<float>(((bits & 0x8000U) << 16) | magnitude);
}

inline uint16_t bf16_from_f32(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
  return static_cast<uint16_t>((is_nan ? bits | 0x400000U : bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16);
}

inline float f32_from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

}  // namespace cutaway
