// Floats narrower than 16 bits, with the rules of base/small_float.cpp.
#ifndef FUSED_SMALL_FLOATS
#define FUSED_SMALL_FLOATS
namespace fused {

// `Sign` is a bit mask, and the last three are codes, or -1 where the format has no such value.
template <int MantissaBits, int Bias, int Sign, int Largest, int Infinity, int Nan>
struct SmallFloat {
  static __device__ unsigned char encode(double value, bool saturate) {
    const int sign = __double_as_longlong(value) < 0 ? Sign : 0;
    if (value != value) return Nan < 0 ? Sign : Nan | sign;
    const double magnitude = fmin(fabs(value), 0x1p200);
    const int exponent = larger(int(__double_as_longlong(magnitude) >> 52) - 1023, 1 - Bias);
    const int code = ((exponent + Bias - 1) << MantissaBits) + int(rint(ldexp(magnitude, MantissaBits - exponent)));
    if (code == 0 && Nan == Sign) return 0;
    if (code <= Largest) return sign | code;
    return sign | (saturate || Nan < 0 ? Largest : Infinity < 0 ? Nan : Infinity);
  }

  static __device__ float decode(unsigned char bits) {
    const int code = bits & (Sign - 1);
    const float sign = (bits & Sign) != 0 ? -1 : 1;
    if (code == Infinity) return sign * __uint_as_float(0x7f800000);
    if (code > Largest || bits == Nan) return __uint_as_float(0x7fc00000);
    const int exponent = larger(code >> MantissaBits, 1);
    const int mantissa = code - ((exponent - 1) << MantissaBits);
    return sign * mantissa * __uint_as_float((exponent - Bias - MantissaBits + 127) << 23);
  }
};

using f4e2m1 = SmallFloat<1, 1, 0x8, 0x7, -1, -1>;
using f8e4m3fn = SmallFloat<3, 7, 0x80, 0x7e, -1, 0x7f>;
using f8e4m3fnuz = SmallFloat<3, 8, 0x80, 0x7f, -1, 0x80>;
using f8e5m2 = SmallFloat<2, 15, 0x80, 0x7b, 0x7c, 0x7e>;
using f8e5m2fnuz = SmallFloat<2, 16, 0x80, 0x7f, -1, 0x80>;

// A bare exponent, which rounds upwards.
struct f8e8m0 {
  static __device__ unsigned char encode(double value, bool saturate) {
    const int code = int((__double_as_longlong(fmin(fabs(value), 0x1p200)) + (1ll << 52) - 1) >> 52) - 1023 + 127;
    return value != value ? 255 : code > 254 ? (saturate ? 254 : 255) : larger(code, 0);
  }

  static __device__ float decode(unsigned char bits) {
    return __uint_as_float(bits == 255 ? 0x7fc00000 : bits == 0 ? 0x00400000 : bits << 23);
  }
};

}  // namespace fused
#endif
