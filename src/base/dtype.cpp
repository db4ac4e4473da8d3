#include "base/dtype.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/small_float.h"

namespace cutaway {
namespace {

struct Traits {
  std::string_view name;
  std::string_view long_name;
  int bits;
  bool is_signed;
};

constexpr auto kTraits = std::to_array<Traits>({
    {"bool", "bool", 8, false},
    {"u2", "uint2", 2, false},
    {"i2", "int2", 2, true},
    {"u4", "uint4", 4, false},
    {"i4", "int4", 4, true},
    {"u8", "uint8", 8, false},
    {"i8", "int8", 8, true},
    {"u16", "uint16", 16, false},
    {"i16", "int16", 16, true},
    {"u32", "uint32", 32, false},
    {"i32", "int32", 32, true},
    {"u64", "uint64", 64, false},
    {"i64", "int64", 64, true},
    {"f4e2m1", "float4e2m1", 4, true},
    {"f8e4m3fn", "float8e4m3fn", 8, true},
    {"f8e4m3fnuz", "float8e4m3fnuz", 8, true},
    {"f8e5m2", "float8e5m2", 8, true},
    {"f8e5m2fnuz", "float8e5m2fnuz", 8, true},
    {"f8e8m0", "float8e8m0", 8, false},
    {"f16", "float16", 16, true},
    {"bf16", "bfloat16", 16, true},
    {"f32", "float32", 32, true},
    {"f64", "float64", 64, true},
});

const Traits& traits(DType dtype) { return kTraits[static_cast<size_t>(dtype)]; }

// Keeps the low bits that `dtype` has, and extends its sign.
int64_t wrapped(DType dtype, uint64_t bits) {
  const int unused = 64 - bit_width(dtype);
  return is_signed(dtype) ? static_cast<int64_t>(bits << unused) >> unused
                          : static_cast<int64_t>(bits << unused >> unused);
}

template <class Bits>
uint64_t load_as(const void* address) {
  Bits bits = 0;
  std::memcpy(&bits, address, sizeof bits);
  return bits;
}

uint64_t load_bits(const void* address, size_t bytes) {
  if (bytes == 1) return load_as<uint8_t>(address);
  if (bytes == 2) return load_as<uint16_t>(address);
  return bytes == 4 ? load_as<uint32_t>(address) : load_as<uint64_t>(address);
}

uint64_t encode(DType dtype, Scalar value, bool saturate) {
  if (dtype == DType::f32) return std::bit_cast<uint32_t>(static_cast<float>(value.real()));
  if (dtype == DType::f64) return std::bit_cast<uint64_t>(value.real());
  if (dtype == DType::boolean) return value.real() != 0 ? 1 : 0;
  if (is_float(dtype)) return encode_small_float(dtype, value.real(), saturate && !is_half(dtype));
  return wrapped(dtype, value.integer());
}

}  // namespace

std::string_view to_string(DType dtype) { return traits(dtype).name; }
std::string_view long_name(DType dtype) { return traits(dtype).long_name; }
size_t byte_size(DType dtype) { return (traits(dtype).bits + 7) / 8; }
int bit_width(DType dtype) { return traits(dtype).bits; }
bool is_signed(DType dtype) { return traits(dtype).is_signed; }

Scalar Scalar::from_unsigned(uint64_t value) {
  Scalar result(static_cast<int64_t>(value));
  result.real_ = static_cast<double>(value);
  return result;
}

int64_t Scalar::truncated(double value) {
  if (std::isnan(value)) return 0;
  if (value <= -0x1p63) return std::numeric_limits<int64_t>::min();
  if (value >= 0x1p64) return std::numeric_limits<int64_t>::max();
  return value >= 0x1p63 ? static_cast<int64_t>(static_cast<uint64_t>(value)) : static_cast<int64_t>(value);
}

Scalar highest(DType dtype) {
  if (dtype == DType::boolean) return 1;
  if (dtype == DType::f32) return std::numeric_limits<float>::max();
  if (dtype == DType::f64) return std::numeric_limits<double>::max();
  if (is_float(dtype)) return largest_small_float(dtype);
  return Scalar::from_unsigned(~uint64_t{0} >> (64 - bit_width(dtype) + (is_signed(dtype) ? 1 : 0)));
}

Scalar lowest(DType dtype) {
  if (!is_signed(dtype)) return 0;
  return is_float(dtype) ? Scalar(-highest(dtype).real()) : Scalar(-highest(dtype).integer() - 1);
}

Scalar load_scalar(DType dtype, const void* address) {
  const uint64_t bits = load_bits(address, byte_size(dtype));
  if (dtype == DType::f32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (dtype == DType::f64) return std::bit_cast<double>(bits);
  if (dtype == DType::u64) return Scalar::from_unsigned(bits);
  if (dtype == DType::boolean) return bits != 0 ? 1 : 0;
  if (is_float(dtype)) return decode_small_float(dtype, static_cast<uint16_t>(bits));
  return wrapped(dtype, bits);
}

void store_scalar(DType dtype, void* address, Scalar value, bool saturate) {
  static_assert(std::endian::native == std::endian::little);
  const uint64_t bits = encode(dtype, value, saturate);
  std::memcpy(address, &bits, byte_size(dtype));
}

#if defined(__x86_64__)
// Converts whole vectors, and returns how many elements that was.
__attribute__((target("f16c"))) static size_t narrow_with_f16c(const float* from, uint16_t* result, size_t count) {
  size_t done = 0;
  for (; done + 8 <= count; done += 8) {
    const __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(from + done), _MM_FROUND_TO_NEAREST_INT);
    std::memcpy(result + done, &halves, sizeof(halves));
  }
  return done;
}
#endif

void narrow_floats(const float* from, DType to, uint16_t* result, size_t count) {
  if (to == DType::f16) {
    size_t done = 0;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("f16c")) done = narrow_with_f16c(from, result, count);
#endif
    std::transform(from + done, from + count, result + done, [](float value) { return f16_from_f32(value); });
  } else {
    std::transform(from, from + count, result, [](float value) { return bf16_from_f32(value); });
  }
}

void widen_halves(const uint16_t* from, DType dtype, float* result, size_t count) {
  if (dtype == DType::f16) {
    std::transform(from, from + count, result, [](uint16_t bits) { return f32_from_f16(bits); });
  } else {
    std::transform(from, from + count, result, [](uint16_t bits) { return f32_from_bf16(bits); });
  }
}

}  // namespace cutaway
