#include "base/small_float.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace cutaway {
namespace {

constexpr int kNone = -1;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct Format {
  int mantissa_bits;
  int bias;
  int sign;      // The sign's bit mask.
  int largest;   // The code of the largest finite value.
  int infinity;  // Its code, or kNone.
  int nan;       // Its code. Where that equals `sign`, there is no negative zero.
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::f4e2m1:
      return {1, 1, 0x8, 0x7, kNone, kNone};
    case DType::f8e4m3fn:
      return {3, 7, 0x80, 0x7e, kNone, 0x7f};
    case DType::f8e4m3fnuz:
      return {3, 8, 0x80, 0x7f, kNone, 0x80};
    case DType::f8e5m2:
      return {2, 15, 0x80, 0x7b, 0x7c, 0x7e};
    case DType::f8e5m2fnuz:
      return {2, 16, 0x80, 0x7f, kNone, 0x80};
    case DType::bf16:
      return {7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fc0};
    default:
      return {10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00};
  }
}

// f8e8m0 is a bare exponent. It rounds upwards, which is ONNX's default for it.
uint16_t encode_exponent(double value, bool saturate) {
  constexpr uint16_t kNanCode = 255;
  if (std::isnan(value)) return kNanCode;
  const double code = std::ceil(std::log2(std::abs(value))) + 127;
  if (code > 254) return saturate ? 254 : kNanCode;
  return static_cast<uint16_t>(std::max(code, 0.0));
}

}  // namespace

uint16_t encode_small_float(DType dtype, double value, bool saturate) {
  if (dtype == DType::f8e8m0) return encode_exponent(value, saturate);
  const Format format = format_of(dtype);
  const int sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return format.nan == kNone ? format.sign : format.nan | sign;

  const double magnitude = std::min(std::abs(value), 0x1p200);
  const int exponent = std::max(magnitude == 0 ? -format.bias : std::ilogb(magnitude), 1 - format.bias);
  // A mantissa that rounds up to the next power of two carries into the exponent by itself.
  const int code = ((exponent + format.bias - 1) << format.mantissa_bits) +
                   static_cast<int>(std::nearbyint(std::ldexp(magnitude, format.mantissa_bits - exponent)));
  if (code == 0 && format.nan == format.sign) return 0;
  if (code <= format.largest) return sign | code;
  if (saturate || format.nan == kNone) return sign | format.largest;
  return sign | (format.infinity == kNone ? format.nan : format.infinity);
}

double decode_small_float(DType dtype, uint16_t bits) {
  if (dtype == DType::f16) return f32_from_f16(bits);
  if (dtype == DType::f8e8m0) return bits == 255 ? kNan : std::ldexp(1.0, bits - 127);
  const Format format = format_of(dtype);
  const int code = bits & (format.sign - 1);
  const double sign = (bits & format.sign) != 0 ? -1 : 1;
  if (code == format.infinity) return sign * std::numeric_limits<double>::infinity();
  if (code > format.largest || bits == format.nan) return kNan;
  const int exponent = std::max(code >> format.mantissa_bits, 1);
  const int mantissa = code - ((exponent - 1) << format.mantissa_bits);
  return sign * std::ldexp(mantissa, exponent - format.bias - format.mantissa_bits);
}

double largest_small_float(DType dtype) {
  return decode_small_float(dtype, dtype == DType::f8e8m0 ? 254 : format_of(dtype).largest);
}

}  // namespace cutaway
