#include "backends/cpu/simd/tiles.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "backends/cpu/simd/gemm.h"
#include "backends/cpu/simd/targets.h"
#include "ops/map.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/tiles.cpp"
#include <hwy/foreach_target.h>
// That must come first.
#include <hwy/contrib/math/math-inl.h>

#include "backends/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cutaway::cpu::simd::HWY_NAMESPACE {
namespace {

// The loops below move all 32-bit lanes as floats, which changes no bits.
Integers as_integers(Floats x) { return hn::BitCast(kIntegers, x); }
Floats as_floats(Integers x) { return hn::BitCast(kFloats, x); }
Floats as_booleans(hn::Mask<hn::ScalableTag<float>> mask) {
  return hn::IfThenElseZero(mask, as_floats(hn::Set(kIntegers, 1)));
}

// A row of an operand. One with a step of 0 is read from a vector's worth of copies, so that one loop serves both.
struct Cursor {
  HWY_INLINE Cursor(const Tile& tile, int64_t row, int64_t column, float* spare)
      : at(tile.row<float>(row) + column * tile.step), step(tile.step * kLanes) {
    if (step != 0) return;
    store(splat(*at), spare);
    at = spare;
  }
  const float* at;
  int64_t step;
};

// Rows are often short, as in an epilogue, so this spends little on each. It takes two whole vectors at a time.
template <class Formula, bool kRightIsOne>
void map_most_of_rows(const Tile x, const Tile y, const Tile out, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* left = x.row<float>(row);
    const float* right = y.row<float>(row);
    const Floats one = splat(*right);
    float* to = out.row<float>(row);
    for (int64_t c = 0; c < columns; c += 2 * kLanes) {
      CUTAWAY_UNROLL
      for (int64_t i = 0; i < 2 * kLanes; i += kLanes) {
        store(Formula{}(load(left + c + i), kRightIsOne ? one : load(right + c + i), one), to + c + i);
      }
    }
  }
}

template <int kArity, class Formula>
void map_rows(const TileCall& call) {
  int64_t done = 0;
  if constexpr (kArity == 2) {
    if (call.in[0].step == 1 && call.columns >= 2 * kLanes) {
      done = call.columns / (2 * kLanes) * (2 * kLanes);
      const auto most = call.in[1].step == 0 ? map_most_of_rows<Formula, true> : map_most_of_rows<Formula, false>;
      most(call.in[0], call.in[1], call.out, call.rows, done);
      if (done == call.columns) return;
    }
  }
  HWY_ALIGN float spare[3][kLanes];
  const int64_t columns = call.columns - done;
  for (int64_t row = 0; row < call.rows; ++row) {
    Cursor x(call.in[0], row, done, spare[0]);
    Cursor y = kArity > 1 ? Cursor(call.in[1], row, done, spare[1]) : x;
    Cursor z = kArity > 2 ? Cursor(call.in[2], row, done, spare[2]) : x;
    float* out = call.out.row<float>(row) + done;
    int64_t left = columns;
    for (; left >= kLanes; left -= kLanes, out += kLanes, x.at += x.step, y.at += y.step, z.at += z.step) {
      store(Formula{}(load(x.at), load(y.at), load(z.at)), out);
    }
    if (left > 0) store(Formula{}(load(x.at, left), load(y.at, left), load(z.at, left)), out, left);
  }
}

Floats minimum(Floats x, Floats y) { return hn::IfThenElse(hn::IsNaN(x), x, lesser(x, y)); }
Floats maximum(Floats x, Floats y) { return hn::IfThenElse(hn::IsNaN(x), x, greater(x, y)); }

Floats log(Floats x) {
  const Floats special = hn::IfThenElse(x == splat(0), splat(-kInfinity), hn::Sqrt(x));  // Right for +inf and NaN.
  return hn::IfThenElse(hn::And(x > splat(0), x < splat(kInfinity)), hn::Log(kFloats, x), special);
}

#define CUTAWAY_MAP(arity, formula) \
  map_rows<arity, decltype([](Floats x, [[maybe_unused]] Floats y, [[maybe_unused]] Floats z) { return formula; })>

TileFunction float_map(Fn fn) {
  // clang-format off
  switch (fn) {
    case Fn::neg: return CUTAWAY_MAP(1, hn::Neg(x));
    case Fn::abs: return CUTAWAY_MAP(1, hn::Abs(x));
    case Fn::floor: return CUTAWAY_MAP(1, hn::Floor(x));
    case Fn::ceil: return CUTAWAY_MAP(1, hn::Ceil(x));
    case Fn::round: return CUTAWAY_MAP(1, hn::Round(x));
    case Fn::sqrt: return CUTAWAY_MAP(1, hn::Sqrt(x));
    case Fn::rsqrt: return CUTAWAY_MAP(1, splat(1) / hn::Sqrt(x));
    case Fn::exp: return CUTAWAY_MAP(1, exp(x));
    case Fn::log: return CUTAWAY_MAP(1, log(x));
    case Fn::erf: return CUTAWAY_MAP(1, erf(x));
    case Fn::tanh: return CUTAWAY_MAP(1, tanh(x));
    case Fn::sigmoid: return CUTAWAY_MAP(1, sigmoid(x));
    case Fn::softplus: return CUTAWAY_MAP(1, greater(splat(0), x) + hn::Log1p(kFloats, exp(hn::Neg(hn::Abs(x)))));
    case Fn::relu: return CUTAWAY_MAP(1, greater(splat(0), x));
    case Fn::gelu: return CUTAWAY_MAP(1, gelu(x));
    case Fn::gelu_tanh: return CUTAWAY_MAP(1, x * sigmoid(x * polynomial(x * x, 1.59576912F, 0.0713548163F)));
    case Fn::silu: return CUTAWAY_MAP(1, x * sigmoid(x));
    case Fn::hard_swish: return CUTAWAY_MAP(1, x * clamped(polynomial(x, 0.5F, 1.0F / 6), splat(0), splat(1)));
    case Fn::add: return CUTAWAY_MAP(2, x + y);
    case Fn::sub: return CUTAWAY_MAP(2, x - y);
    case Fn::mul: return CUTAWAY_MAP(2, x * y);
    case Fn::div: return CUTAWAY_MAP(2, x / y);
    case Fn::min: return CUTAWAY_MAP(2, minimum(x, y));
    case Fn::max: return CUTAWAY_MAP(2, maximum(x, y));
    case Fn::is_nan: return CUTAWAY_MAP(1, as_booleans(hn::IsNaN(x)));
    case Fn::equal: return CUTAWAY_MAP(2, as_booleans(x == y));
    case Fn::less: return CUTAWAY_MAP(2, as_booleans(x < y));
    case Fn::less_equal: return CUTAWAY_MAP(2, as_booleans(x <= y));
    default: return nullptr;
  }
  // clang-format on
}

TileFunction integer_map(Fn fn) {
  // clang-format off
  switch (fn) {
    case Fn::add: return CUTAWAY_MAP(2, as_floats(as_integers(x) + as_integers(y)));
    case Fn::sub: return CUTAWAY_MAP(2, as_floats(as_integers(x) - as_integers(y)));
    case Fn::mul: return CUTAWAY_MAP(2, as_floats(as_integers(x) * as_integers(y)));
    case Fn::min: return CUTAWAY_MAP(2, as_floats(hn::Min(as_integers(x), as_integers(y))));
    case Fn::max: return CUTAWAY_MAP(2, as_floats(hn::Max(as_integers(x), as_integers(y))));
    default: return nullptr;
  }
  // clang-format on
}

TileFunction select_map() {
  return CUTAWAY_MAP(3, hn::IfThenElse(hn::RebindMask(kFloats, as_integers(x) == hn::Zero(kIntegers)), z, y));
}

template <Fn kFn>
Floats combined(Floats x, Floats y) {
  return kFn == Fn::add ? x + y : kFn == Fn::min ? minimum(x, y) : maximum(x, y);
}

template <Fn kFn>
void fold_rows(const TileCall& call) {
  const Floats neutral = splat(kFn == Fn::add ? 0 : kFn == Fn::min ? kInfinity : -kInfinity);
  const Tile in = call.in[0];
  const Tile out = call.out;
  const int64_t columns = call.columns;
  if (out.step != 0 && out.row_stride != 0) {
    TileCall map = call;
    map.in[1] = out;
    return float_map(kFn)(map);
  }
  if (out.step != 0) {
    // The rows are combined with each other first: that is faster, and sums round less.
    for (int64_t c = 0; c < columns; c += kLanes) {
      Floats part = load(in.row<float>(0) + c, columns - c);
      for (int64_t r = 1; r < call.rows; ++r) part = combined<kFn>(part, load(in.row<float>(r) + c, columns - c));
      store(combined<kFn>(part, load(out.row<float>(0) + c, columns - c)), out.row<float>(0) + c, columns - c);
    }
    return;
  }
  for (int64_t row = 0; row < call.rows; ++row) {
    const float* x = in.row<float>(row);
    Floats parts[4] = {neutral, neutral, neutral, neutral};
    int64_t c = 0;
    for (; c + 4 * kLanes <= columns; c += 4 * kLanes) {
      CUTAWAY_UNROLL
      for (int i = 0; i < 4; ++i) parts[i] = combined<kFn>(parts[i], load(x + c + i * kLanes));
    }
    Floats all = combined<kFn>(combined<kFn>(parts[0], parts[1]), combined<kFn>(parts[2], parts[3]));
    for (; c < columns; c += kLanes) all = combined<kFn>(all, hn::LoadNOr(neutral, kFloats, x + c, columns - c));
    Floats total = kFn == Fn::add   ? hn::SumOfLanes(kFloats, all)
                   : kFn == Fn::min ? hn::MinOfLanes(kFloats, all)
                                    : hn::MaxOfLanes(kFloats, all);
    if (!hn::AllFalse(kFloats, hn::IsNaN(all))) total = hn::NaN(kFloats);
    *out.row<float>(row) = hn::GetLane(combined<kFn>(total, splat(*out.row<float>(row))));
  }
}

// to[c * to_stride + r] = from[r * from_stride + c]
void transpose_words(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
                     int64_t columns) {
  for (int64_t r = 0; r < rows; r += kLanes) {
    for (int64_t c = 0; c < columns; c += kLanes) {
      Floats block[kLanes];
      CUTAWAY_UNROLL
      for (int i = 0; i < kLanes; ++i) block[i] = load(from + std::min(r + i, rows - 1) * from_stride + c, columns - c);
      transpose(block);
      for (int i = 0; i < std::min(kLanes, columns - c); ++i) store(block[i], to + (c + i) * to_stride + r, rows - r);
    }
  }
}

// As an image's three planes are, when it turns channels-last.
bool interleaves_three(const TileCall& call) {
  return call.rows == 3 && call.in[0].step == 1 && call.out.step == 3 && call.out.row_stride == 1;
}

// Calls `put(vector, its place)` for the words of three rows, taken in turn. As 3 and the lanes have no common factor,
// one permutation of each row brings all its words to their lanes.
template <class Put>
HWY_INLINE void interleave_three(const Tile in, int64_t columns, const Put& put) {
  static constexpr auto kTables = [] {
    std::array<std::array<int32_t, kLanes>, 6> tables{};  // Each row's permutation, then each result's rows.
    for (int word = 0; word < 3 * kLanes; ++word) {
      tables[word % 3][word % kLanes] = word / 3;
      tables[3 + word / kLanes][word % kLanes] = word % 3;
    }
    return tables;
  }();
  const auto is_from = [](int result, int row) HWY_ATTR {
    return hn::RebindMask(kFloats, hn::LoadU(kIntegers, kTables[3 + result].data()) == hn::Set(kIntegers, row));
  };
  for (int64_t next = 0; next < columns; next += kLanes) {
    const int64_t c = std::min(next, columns - kLanes);
    Floats rows[3];
    CUTAWAY_UNROLL
    for (int r = 0; r < 3; ++r) {
      rows[r] = hn::TableLookupLanes(load(in.row<float>(r) + c), hn::SetTableIndices(kFloats, kTables[r].data()));
    }
    CUTAWAY_UNROLL
    for (int i = 0; i < 3; ++i) {
      put(hn::IfThenElse(is_from(i, 0), rows[0], hn::IfThenElse(is_from(i, 1), rows[1], rows[2])), 3 * c + i * kLanes);
    }
  }
}

void copy_words(const TileCall& call) {
  const Tile in = call.in[0];
  const Tile out = call.out;
  if (out.step == 1 && (in.step == 0 || in.step == 1)) return CUTAWAY_MAP(1, x)(call);
  if (interleaves_three(call) && call.columns >= kLanes) {
    return interleave_three(in, call.columns, [&](Floats x, int64_t at) { store(x, out.row<float>(0) + at); });
  }
  if (4 * std::min(call.rows, call.columns) > kLanes) {
    if (in.row_stride == 1 && out.step == 1) {
      return transpose_words(in.row<float>(0), in.step, out.row<float>(0), out.row_stride, call.columns, call.rows);
    }
    if (in.step == 1 && out.row_stride == 1) {
      return transpose_words(in.row<float>(0), in.row_stride, out.row<float>(0), out.step, call.rows, call.columns);
    }
  }
  for (int64_t r = 0; r < call.rows; ++r) {
    for (int64_t c = 0, end = call.columns; c < end; ++c) {
      std::memcpy(out.row<float>(r) + c * out.step, in.row<float>(r) + c * in.step, sizeof(float));
    }
  }
}

template <class From, class To, class Formula>
void convert_rows(const TileCall& call) {
  constexpr hn::Rebind<From, decltype(kFloats)> kFrom;
  constexpr hn::Rebind<To, decltype(kFloats)> kTo;
  const int64_t columns = call.columns;
  for (int64_t row = 0; row < call.rows; ++row) {
    const From* from = call.in[0].row<From>(row);
    To* to = call.out.row<To>(row);
    int64_t c = 0;
    for (; c + kLanes <= columns; c += kLanes) hn::StoreU(Formula{}(hn::LoadU(kFrom, from + c), kTo), kTo, to + c);
    if (c < columns) hn::StoreN(Formula{}(hn::LoadN(kFrom, from + c, columns - c), kTo), kTo, to + c, columns - c);
  }
}

// With any strides. `Formula` takes a vector of words to one of narrow elements.
template <class From, class To, class Formula>
void narrow_strided(const TileCall& call) {
  constexpr hn::Rebind<From, decltype(kFloats)> kFrom;
  constexpr hn::Rebind<To, decltype(kFloats)> kTo;
  const Tile in = call.in[0];
  const Tile out = call.out;
  if (interleaves_three(call) && call.columns >= kLanes) {
    return interleave_three(in, call.columns, [&](Floats x, int64_t at) {
      hn::StoreU(Formula{}(hn::BitCast(kFrom, x), kTo), kTo, out.row<To>(0) + at);
    });
  }
  // Squares of words are copied so that their rows lie as the result's do.
  const bool turns = out.step != 1 && out.row_stride == 1;
  const Tile from = turns ? Tile{in.data, in.step, in.row_stride} : in;
  const Tile to = turns ? Tile{out.data, out.step, out.row_stride} : out;
  const int64_t rows = turns ? call.columns : call.rows;
  const int64_t columns = turns ? call.rows : call.columns;
  HWY_ALIGN From words[kLanes * kLanes] = {};
  HWY_ALIGN To narrow[kLanes];
  for (int64_t top = 0; top < rows; top += kLanes) {
    for (int64_t c = 0; c < columns; c += kLanes) {
      const int64_t height = std::min(kLanes, rows - top);
      const int64_t width = std::min(kLanes, columns - c);
      copy_words(
          {{words, kLanes}, {Tile{from.row<From>(top) + c * from.step, from.row_stride, from.step}}, height, width});
      for (int64_t r = 0; r < height; ++r) {
        const auto x = Formula{}(hn::Load(kFrom, words + r * kLanes), kTo);
        To* row = to.row<To>(top + r) + c * to.step;
        to.step == 1 ? hn::StoreN(x, kTo, row, width) : hn::Store(x, kTo, narrow);
        for (int64_t i = 0; to.step != 1 && i < width; ++i) row[i * to.step] = narrow[i];
      }
    }
  }
}

// From f16 or bf16, with any strides, to rows with a step of 1.
template <class From>
void widen_strided(const TileCall& call) {
  constexpr hn::Rebind<From, decltype(kFloats)> kFrom;
  const Tile in = call.in[0];
  HWY_ALIGN uint16_t halves[kLanes] = {};
  for (int64_t r = 0; r < call.rows; ++r) {
    for (int64_t c = 0; c < call.columns; c += kLanes) {
      const int64_t width = std::min(kLanes, call.columns - c);
      for (int64_t i = 0; i < width; ++i) halves[i] = in.row<uint16_t>(r)[(c + i) * in.step];
      const auto bits = hn::Load(hn::RebindToUnsigned<decltype(kFrom)>(), halves);
      store(hn::PromoteTo(kFloats, hn::BitCast(kFrom, bits)), call.out.row<float>(r) + c, width);
    }
  }
}

template <class To>
struct ToHalf {
  template <class D>
  HWY_INLINE auto operator()(Floats x, D bits) const {
    return hn::BitCast(bits, hn::DemoteTo(hn::Rebind<To, D>(), x));
  }
};

// Where has_bf16(). The instruction takes a subnormal for zero, so those go the long way.
struct ToBf16 {
  template <class D>
  HWY_INLINE auto operator()(Floats x, D bits) const {
#if HWY_TARGET <= HWY_AVX3
    constexpr int kSubnormal = 0x20;
    if (HWY_LIKELY(_mm512_fpclass_ps_mask(x.raw, kSubnormal) == 0)) return rounded(x);
#endif
    return ToHalf<hwy::bfloat16_t>{}(x, bits);
  }
};

#define CUTAWAY_CONVERSION(From, To, formula) convert_rows<From, To, decltype([](auto x, auto to) { return formula; })>

}  // namespace

TileFunction find_map(Fn fn, DType operands) {
  if (operands != DType::f32 && operands != DType::i32) return nullptr;
  if (fn == Fn::select) return select_map();
  return operands == DType::f32 ? float_map(fn) : integer_map(fn);
}

TileFunction find_fold(Fn fn, DType operand) {
  if (operand != DType::f32 || fn == Fn::mul) return nullptr;
  return fn == Fn::add ? fold_rows<Fn::add> : fn == Fn::min ? fold_rows<Fn::min> : fold_rows<Fn::max>;
}

TileFunction find_strided_conversion(DType from, DType to) {
  using enum DType;
  if (from == i32 && (to == u8 || to == i8)) {
    return narrow_strided<uint32_t, uint8_t, decltype([](auto x, auto bytes) { return hn::TruncateTo(bytes, x); })>;
  }
  if (from == f32 && to == bf16 && simd::has_bf16()) return narrow_strided<float, uint16_t, ToBf16>;
  if (from == f32 && to == bf16) return narrow_strided<float, uint16_t, ToHalf<hwy::bfloat16_t>>;
  if (from == f32 && to == f16) return narrow_strided<float, uint16_t, ToHalf<hwy::float16_t>>;
  if (from == bf16 && to == f32) return widen_strided<hwy::bfloat16_t>;
  return from == f16 && to == f32 ? widen_strided<hwy::float16_t> : nullptr;
}

TileFunction find_conversion(DType from, DType to) {
  using enum DType;
  if (from == to && (to == f32 || to == i32)) return copy_words;
  if (to == f32) {
    if (from == f16) return CUTAWAY_CONVERSION(hwy::float16_t, float, hn::PromoteTo(to, x));
    if (from == bf16) return CUTAWAY_CONVERSION(hwy::bfloat16_t, float, hn::PromoteTo(to, x));

    if (from == i32) return CUTAWAY_CONVERSION(int32_t, float, hn::ConvertTo(to, x));
  }
  if (to == i32) {
    if (from == u8 || from == boolean) return CUTAWAY_CONVERSION(uint8_t, int32_t, hn::PromoteTo(to, x));
    if (from == i8) return CUTAWAY_CONVERSION(int8_t, int32_t, hn::PromoteTo(to, x));
    if (from == f32) return CUTAWAY_CONVERSION(float, int32_t, hn::ConvertTo(to, x));
  }
  if (from == i32 && (to == u8 || to == i8)) return CUTAWAY_CONVERSION(uint32_t, uint8_t, hn::TruncateTo(to, x));
  if (from == f32 && to == bf16 && simd::has_bf16()) return convert_rows<float, uint16_t, ToBf16>;
  if (from == f32 && to == bf16) return CUTAWAY_CONVERSION(float, hwy::bfloat16_t, hn::DemoteTo(to, x));
  if (from == f32 && to == f16) return CUTAWAY_CONVERSION(float, hwy::float16_t, hn::DemoteTo(to, x));
  if (from == f32 && (to == u8 || to == i8)) {
    return CUTAWAY_CONVERSION(
        float, uint8_t, hn::TruncateTo(to, hn::BitCast(hn::ScalableTag<uint32_t>(), hn::ConvertTo(kIntegers, x))));
  }
  return nullptr;
}

}  // namespace cutaway::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cutaway::cpu::simd {

HWY_EXPORT(find_map);
HWY_EXPORT(find_fold);
HWY_EXPORT(find_strided_conversion);
HWY_EXPORT(find_conversion);

TileFunction find_map(Fn fn, DType operands) { return HWY_DYNAMIC_DISPATCH(find_map)(fn, operands); }
TileFunction find_fold(Fn fn, DType operand) { return HWY_DYNAMIC_DISPATCH(find_fold)(fn, operand); }
TileFunction find_strided_conversion(DType from, DType to) {
  return HWY_DYNAMIC_DISPATCH(find_strided_conversion)(from, to);
}
TileFunction find_conversion(DType from, DType to) { return HWY_DYNAMIC_DISPATCH(find_conversion)(from, to); }

}  // namespace cutaway::cpu::simd
#endif
