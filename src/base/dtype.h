#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace cutaway {

// Element types. Those narrower than a byte still take a byte each: readers and writers pack them.
enum class DType : uint8_t {
  boolean,
  u2,
  i2,
  u4,
  i4,
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  u64,
  i64,
  f4e2m1,
  f8e4m3fn,
  f8e4m3fnuz,
  f8e5m2,
  f8e5m2fnuz,
  f8e8m0,
  f16,
  bf16,
  f32,
  f64,
};

std::string_view to_string(DType dtype);  // "f16", as in `f16[1,3]`.
std::string_view long_name(DType dtype);  // "float16", as NumPy spells it.
size_t byte_size(DType dtype);
int bit_width(DType dtype);
bool is_signed(DType dtype);
constexpr bool is_float(DType dtype) { return dtype >= DType::f4e2m1; }
constexpr bool is_integer(DType dtype) { return dtype != DType::boolean && !is_float(dtype); }
constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }

// One number of any element type. Integers stay exact, which a double alone would not give.
class Scalar {
 public:
  Scalar() = default;
  Scalar(double value) : real_(value), integer_(truncated(value)), is_real_(true) {}
  Scalar(int64_t value) : real_(static_cast<double>(value)), integer_(value) {}
  Scalar(int value) : Scalar(int64_t{value}) {}
  static Scalar from_unsigned(uint64_t value);

  double real() const { return real_; }
  int64_t integer() const { return integer_; }  // A u64 comes as its bit pattern.
  bool is_real() const { return is_real_; }
  bool operator==(const Scalar&) const = default;

 private:
  static int64_t truncated(double value);

  double real_ = 0;
  int64_t integer_ = 0;
  bool is_real_ = false;
};

Scalar lowest(DType dtype);   // The most negative finite value.
Scalar highest(DType dtype);  // The largest finite value.

Scalar load_scalar(DType dtype, const void* address);

// Converts as ONNX's Cast does: floats round to nearest even, integers truncate and wrap.
// `saturate` concerns the 8-bit floats only: it clamps what would otherwise overflow.
void store_scalar(DType dtype, void* address, Scalar value, bool saturate = true);

// Bulk conversions between f32 and the two half types, for weights.
void narrow_floats(const float* from, DType to, uint16_t* result, size_t count);
void widen_halves(const uint16_t* from, DType dtype, float* result, size_t count);

}  // namespace cutaway
