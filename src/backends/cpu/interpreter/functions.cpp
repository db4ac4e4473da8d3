#include "backends/cpu/interpreter/functions.h"

#include <cmath>
#include <type_traits>

#include "backends/cpu/simd/tiles.h"
#include "evaluate/scalar.h"
#include "ops/map.h"

namespace cutaway::cpu {
namespace {

void* element(const Tile& tile, int64_t row, int64_t column, int64_t bytes) {
  return static_cast<std::byte*>(tile.data) + (row * tile.row_stride + column * tile.step) * bytes;
}

void map_by_evaluator(const TileCall& call) {
  const Tile& first = call.in[0];
  const Tile& last = call.in[arity(call.fn) - 1];
  const auto in_bytes = static_cast<int64_t>(byte_size(first.dtype));
  const auto out_bytes = static_cast<int64_t>(byte_size(call.out.dtype));
  for (int64_t r = 0; r < call.rows; ++r) {
    for (int64_t c = 0; c < call.columns; ++c) {
      const Scalar x = load_scalar(first.dtype, element(first, r, c, in_bytes));
      const Scalar y = load_scalar(last.dtype, element(last, r, c, in_bytes));
      store_scalar(call.out.dtype, element(call.out, r, c, out_bytes), evaluate(call.fn, call.declared, x, y));
    }
  }
}

void convert_by_scalars(const TileCall& call) {
  const auto in_bytes = static_cast<int64_t>(byte_size(call.in[0].dtype));
  const auto out_bytes = static_cast<int64_t>(byte_size(call.out.dtype));
  for (int64_t r = 0; r < call.rows; ++r) {
    for (int64_t c = 0; c < call.columns; ++c) {
      const Scalar x = load_scalar(call.in[0].dtype, element(call.in[0], r, c, in_bytes));
      store_scalar(call.out.dtype, element(call.out, r, c, out_bytes), x, call.saturate);
    }
  }
}

template <class In, class Out, int kArity, class Formula>
void map_by_loop(const TileCall& call) {
  const Tile x = call.in[0];
  const Tile y = call.in[kArity - 1];
  const Tile out = call.out;
  for (int64_t r = 0; r < call.rows; ++r) {
    for (int64_t c = 0, end = call.columns; c < end; ++c) {
      out.row<Out>(r)[c * out.step] = static_cast<Out>(Formula{}(x.row<In>(r)[c * x.step], y.row<In>(r)[c * y.step]));
    }
  }
}

#define CUTAWAY_LOOP(In, Out, arity, formula) \
  map_by_loop<In, Out, arity, decltype([](auto x, [[maybe_unused]] auto y) { return formula; })>

void select_wide(const TileCall& call) {
  const auto& [condition, yes, no] = call.in;
  for (int64_t r = 0; r < call.rows; ++r) {
    for (int64_t c = 0; c < call.columns; ++c) {
      const Tile& chosen = condition.row<int32_t>(r)[c * condition.step] != 0 ? yes : no;
      call.out.row<uint64_t>(r)[c] = chosen.row<uint64_t>(r)[c * chosen.step];
    }
  }
}

// `Wrapping` is T, or its unsigned form, in which integers overflow by wrapping.
template <class T, class Wrapping>
TileFunction loop_for(Fn fn) {
  // clang-format off
  switch (fn) {
    case Fn::add: return CUTAWAY_LOOP(Wrapping, Wrapping, 2, x + y);
    case Fn::sub: return CUTAWAY_LOOP(Wrapping, Wrapping, 2, x - y);
    case Fn::mul: return CUTAWAY_LOOP(Wrapping, Wrapping, 2, x * y);
    case Fn::min: return CUTAWAY_LOOP(T, T, 2, x < y || std::isnan(x) ? x : y);
    case Fn::max: return CUTAWAY_LOOP(T, T, 2, x > y || std::isnan(x) ? x : y);
    case Fn::equal: return CUTAWAY_LOOP(T, int32_t, 2, x == y);
    case Fn::less: return CUTAWAY_LOOP(T, int32_t, 2, x < y);
    case Fn::less_equal: return CUTAWAY_LOOP(T, int32_t, 2, x <= y);
    default: return map_by_evaluator;
  }
  // clang-format on
}

TileFunction scalar_map(Fn fn, DType lanes) {
  if (fn == Fn::select) return select_wide;
  if (lanes == DType::i32) {
    if (fn == Fn::bit_and) return CUTAWAY_LOOP(int32_t, int32_t, 2, x& y);
    if (fn == Fn::bit_or) return CUTAWAY_LOOP(int32_t, int32_t, 2, x | y);
    if (fn == Fn::bit_xor) return CUTAWAY_LOOP(int32_t, int32_t, 2, x ^ y);
    return loop_for<int32_t, uint32_t>(fn);
  }
  if (lanes == DType::f32) {
    if (fn == Fn::sin) return CUTAWAY_LOOP(float, float, 1, std::sin(x));
    if (fn == Fn::cos) return CUTAWAY_LOOP(float, float, 1, std::cos(x));
    if (fn == Fn::pow) return CUTAWAY_LOOP(float, float, 2, std::pow(x, y));
    return loop_for<float, float>(fn);
  }
  if (lanes == DType::i64) return loop_for<int64_t, uint64_t>(fn);
  return lanes == DType::f64 ? loop_for<double, double>(fn) : map_by_evaluator;
}

// A fold is the map out = fn(out, in), taken one element after another.
void fold_by_map(const TileCall& call) {
  TileCall map = call;
  map.in[1] = call.out;
  (call.out.step == 1 ? map_function : scalar_map)(call.fn, call.out.dtype)(map);
}

}  // namespace

DType lane_type(DType dtype) {
  if (dtype == DType::f64 || dtype == DType::u64) return dtype;
  if (is_float(dtype)) return DType::f32;
  return dtype == DType::u32 || dtype == DType::i64 ? DType::i64 : DType::i32;
}

TileFunction map_function(Fn fn, DType lanes) {
  const TileFunction vector = simd::find_map(fn, lanes);
  return vector != nullptr ? vector : scalar_map(fn, lanes);
}

TileFunction fold_function(Fn fn, DType lanes, bool unit_step) {
  const TileFunction vector = unit_step ? simd::find_fold(fn, lanes) : nullptr;
  return vector != nullptr ? vector : fold_by_map;
}

TileFunction conversion_function(DType from, DType to, bool unit_steps) {
  using enum DType;
  const TileFunction vector =
      unit_steps || from == to ? simd::find_conversion(from, to) : simd::find_strided_conversion(from, to);
  if (vector != nullptr) return vector;
  if (from == to && byte_size(to) == 8) return CUTAWAY_LOOP(uint64_t, uint64_t, 1, x);
  if (from == to && byte_size(to) == 2) return CUTAWAY_LOOP(uint16_t, uint16_t, 1, x);
  if (from == to && byte_size(to) == 1) return CUTAWAY_LOOP(uint8_t, uint8_t, 1, x);
  if (to == i32 && (from == u8 || from == boolean)) return CUTAWAY_LOOP(uint8_t, int32_t, 1, x);
  if (to == i32 && from == i8) return CUTAWAY_LOOP(int8_t, int32_t, 1, x);
  if (to == i32 && from == i64) return CUTAWAY_LOOP(int64_t, int32_t, 1, x);
  if (from == i32 && to == boolean) return CUTAWAY_LOOP(int32_t, uint8_t, 1, x != 0);
  if (from == i32 && to == i64) return CUTAWAY_LOOP(int32_t, int64_t, 1, x);
  if (from == i64 && to == f32) return CUTAWAY_LOOP(int64_t, float, 1, x);
  if (from == f32 && to == f64) return CUTAWAY_LOOP(float, double, 1, x);
  if (from == f64 && to == f32) return CUTAWAY_LOOP(double, float, 1, x);
  return convert_by_scalars;
}

}  // namespace cutaway::cpu
