// Quantisation, and the operators on quantised integers.
#include "onnx/operators/formulas.h"
#include "onnx/operators/linear.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

// A scale or zero point, which is for the whole tensor, for one axis or for blocks, shaped to broadcast to the input.
Value spread(Call& n, int position) {
  const Value x = n[0];
  const Value parameter = n[position];
  if (parameter.type().count() == 1) return reshape(parameter, {});
  const int axis = n.axis(n.integer("axis", 1));
  const int64_t block = n.integer("block_size", 0);
  if (block > 0) {
    const Size blocks = ceil_divide(x.dim(axis), block);
    if (!provably_differ(n.ranked(position, x.rank(), x.rank()).dim(axis), blocks)) {
      return gather(parameter, iota(n.graph(), x.dim(axis)) / block, axis);
    }
  } else if (parameter.rank() == 1 && !provably_differ(parameter.dim(0), x.dim(axis))) {
    return along(parameter, axis, x.rank());
  }
  throw Error(codes::shape_mismatch, "the parameters {} do not fit axis {} of {}", parameter.type(), axis, x.type())
      .label(n.label(0, formatted("has {} on axis {}", x.dim(axis), axis)))
      .label(n.label(position))
      .help("give one value, one for each position along `axis`, or one for each block of `block_size`");
}

// Rounds, shifts and saturates. The zero point may be null.
Value quantised(Value steps, Value zero_point, DType dtype, bool saturate = true) {
  Value x = at_least_f32(steps);
  if (is_integer(dtype)) x = map(Fn::round, x);
  if (zero_point) x = x + cast(zero_point, x.dtype());
  if (is_integer(dtype)) x = clamp(x, lowest(dtype).real(), highest(dtype).real());
  return x.graph().emit(Cast{.to = dtype, .saturate = saturate}, {x});
}

Value centred(Value x, Value zero_point, DType dtype) {
  return zero_point ? cast(x, dtype) - cast(zero_point, dtype) : cast(x, dtype);
}

Value quantise(Call& n) {
  const DType precision = n.dtype("precision", is_half(n[1].dtype()) ? n[1].dtype() : DType::f32);
  const Value steps = cast(n[0], precision) / cast(spread(n, 1), precision);
  const DType dtype = n.has(2) ? n[2].dtype() : n.dtype("output_dtype", DType::u8);
  return quantised(steps, n.has(2) ? spread(n, 2) : Value(), dtype, n.integer("saturate", 1) != 0);
}

Value dequantise(Call& n) {
  const Value steps = centred(n[0], n.has(2) ? spread(n, 2) : Value(), DType::f32);
  return cast(steps * cast(spread(n, 1), DType::f32),
              n.dtype("output_dtype", is_half(n[1].dtype()) ? n[1].dtype() : DType::f32));
}

Values quantise_dynamically(Value x) {
  const auto extreme = [&](Reduction reduction) {
    return reshape(reduce(reduction, x, identity_permutation(x.rank())), {});
  };
  const Value low = map(Fn::min, extreme(Reduction::min), 0);
  const Value range = map(Fn::max, extreme(Reduction::max), 0) - low;
  const Value scale = select(equal(range, 0), 1, range / 255);
  const Value zero_point = quantised(-low / scale, {}, DType::u8);
  return {quantised(x / scale, zero_point, DType::u8), scale, zero_point};
}

// The parameters of a left matrix may be a vector with one for each row.
Value by_row(Value parameter) {
  if (!parameter || parameter.rank() != 1) return parameter;
  return parameter.dim(0) == 1 ? reshape(parameter, {}) : unsqueeze(parameter, 1);
}

Value integer_convolution(Call& n, Value x, Value x_zero, Value w, Value w_zero, Value bias) {
  const Value filters = centred(w, w_zero ? along(w_zero, 0, w.rank()) : w_zero, DType::i32);
  return convolution(n, centred(x, x_zero, DType::i32), filters, bias);
}

Value quantised_product(Call& n) {
  const Value sums = cast(integer_product(n[0], n[2], n[3], n[5]), DType::f32);
  const Value factor = at_least_f32(by_row(n[1])) * at_least_f32(n[4]) / at_least_f32(by_row(n[6]));
  return quantised(sums * factor, by_row(n[7]), n[7].dtype());
}

Value quantised_convolution(Call& n) {
  const Value sums = cast(integer_convolution(n, n[0], n[2], n[3], n[5], n.get(8)), DType::f32);
  return quantised(sums * along(n[1] * n[4] / n[6], 1, sums.rank()), n[7], n[7].dtype());
}

// What ONNX Runtime's quantiser writes takes each tensor as three operands: its steps, its scale and its zero point.
Value real_at(Call& n, int position) {
  return centred(n[position], n.has(position + 2) ? n.single(position + 2) : Value(), DType::f32) *
         n.single(position + 1);
}

Value requantised(Call& n, Value y, int scale, DType dtype) {
  return quantised(y / n.single(scale), n.has(scale + 1) ? n.single(scale + 1) : Value(), dtype);
}

template <class Formula>
Value through_reals(Call& n, Formula formula) {
  return requantised(n, formula(real_at(n, 0)), 3, n[0].dtype());
}

template <bool global>
Value quantised_average(Call& n) {
  n.ranked(0, 3, kAnyNumber);
  return through_reals(n, [&](Value x) {
    if (n.flag("channels_last")) x = channels_first(x);
    x = global ? reduce(Reduction::mean, x, axes_between(2, x.rank())) : average_pool(n, x);
    return n.flag("channels_last") ? channels_last(x) : x;
  });
}

Value quantised_softmax(Call& n) {
  const int axis = n.axis(n.integer("axis", -1));
  return through_reals(n, [&](Value x) {
    if (n.integer("opset") >= 13) return n.graph().emit(Softmax{axis}, {x});
    return reshape(n.graph().emit(Softmax{1}, {flattened(x, axis)}), x.shape());
  });
}

Value quantised_concatenation(Call& n) {
  Values parts{real_at(n, 2)};
  for (int position = 5; position < n.count(); position += 3) parts.push_back(real_at(n, position));
  return requantised(n, concat(parts, n.axis(n.integer("axis"), n[2].rank())), 0, n[2].dtype());
}

Value quantised_gemm(Call& n) {
  const auto matrix = [&](int position, std::string_view flag) {
    return n.flag(flag) ? transpose(n.ranked(position, 2, 2), {1, 0}) : n.ranked(position, 2, 2);
  };
  const Value sums = integer_product(matrix(0, "transA"), n.get(2), matrix(3, "transB"), n.get(5));
  const Value y = cast(n.has(6) ? sums + n[6] : sums, DType::f32) * (n[1] * n[4] * n.real("alpha", 1));
  return n.has(7) ? requantised(n, y, 7, n[8].dtype()) : y;
}

Value integer_product_to_float(Call& n) {
  const Value sums = cast(integer_product(n[0], n.get(4), n[1], n.get(5)), DType::f32);
  const Value y = cast(sums * (at_least_f32(by_row(n[2])) * at_least_f32(n[3])), n[2].dtype());
  return n.has(6) ? y + n[6] : y;
}

Value dynamic_product(Call& n) {
  const Value y = dynamically_quantised_product(n[0], n[1], n[2], n.get(3));
  return n.has(4) ? y + n[4] : y;
}

// The fields of `bits` bits in each byte, the lowest first, along the last axis.
Value unpacked(Value bytes, int64_t bits) {
  const Value shifts = iota(bytes.graph(), 8 / bits, DType::u8) * bits;
  const Value fields = map(Fn::bit_and, map(Fn::shift_right, unsqueeze(bytes, bytes.rank()), shifts), (1 << bits) - 1);
  return flattened(fields, 1);
}

Value packed_product(Call& n) {
  const int64_t bits = n.integer("bits", 4);
  const int64_t block = n.integer("block_size");
  const Size columns = n.integer("N");
  if ((bits != 2 && bits != 4 && bits != 8) || block < 1)
    throw n.unsupported(formatted("{} bits in blocks of {}", bits, block));
  if (n.has(4)) throw n.unsupported("`g_idx`");
  const Size blocks = ceil_divide(n.integer("K"), block);
  const auto rows_of = [&](Value x) { return reshape(x, {columns, floor_divide(x.type().count(), columns)}); };
  const auto by_block = [&](Value x) { return unsqueeze(cast(slice(x, 1, 0, blocks), DType::f32), 2); };
  const Value steps = cast(reshape(unpacked(rows_of(n[1]), bits), {columns, blocks, block}), DType::f32);
  Term zero = 1 << (bits - 1);
  if (n.has(3)) zero = by_block(is_float(n[3].dtype()) ? rows_of(n[3]) : unpacked(rows_of(n[3]), bits));
  const Value weights = slice(flattened((steps - zero) * by_block(rows_of(n[2])), 1), 1, 0, n.integer("K"));
  const Value y = numpy_matmul(n[0], transpose(cast(weights, n[0].dtype()), {1, 0}));
  return n.has(5) ? y + n[5] : y;
}

// Rows of a table that is quantised in blocks along its last axis. Bytes may hold several elements each.
Value gather_blocks(Call& n) {
  const int last = n.ranked(0, 2, kAnyNumber).rank() - 1;
  const int axis = n.axis(n.integer("gather_axis", 0));
  const int64_t block = n.integer("block_size", 128);
  const int64_t bits = n.integer("bits", 4);
  if (n.axis(n.integer("quantize_axis", 1)) != last || axis == last)
    throw n.unsupported("blocks along any axis but the last, or gathering along that one");
  if ((bits != 2 && bits != 4 && bits != 8) || block < 1)
    throw n.unsupported(formatted("{} bits in blocks of {}", bits, block));
  const bool is_packed = n[0].dtype() == DType::u8;
  const auto rows = [&](int position) { return gather(n.ranked(position, last + 1, last + 1), n[1], axis); };
  const auto steps_in = [&](Value x) {
    if (!is_packed) return cast(x, DType::f32);
    Shape shape = x.shape();
    shape.back() = shape.back() * (8 / bits);
    return cast(reshape(unpacked(flattened(x, x.rank() - 1), bits), shape), DType::f32);
  };
  const Value steps = steps_in(rows(0));
  const auto by_block = [&](Value x) { return gather(x, iota(n.graph(), steps.dim(-1)) / block, x.rank() - 1); };
  const Term zero = n.has(3) ? Term(by_block(steps_in(rows(3)))) : Term(is_packed ? 1 << (bits - 1) : 0);
  return cast((steps - zero) * by_block(cast(rows(2), DType::f32)), n[2].dtype());
}

constexpr Operator kOperators[] = {
    {"ConvInteger", [](Call& n) { return integer_convolution(n, n[0], n.get(2), n[1], n.get(3), {}); }},
    {"DequantizeLinear", dequantise},
    {"DynamicQuantizeLinear", [](Call& n) { return quantise_dynamically(n[0]); }},
    {"MatMulInteger", [](Call& n) { return integer_product(n[0], n.get(2), n[1], n.get(3)); }},
    {"QLinearConv", quantised_convolution},
    {"QLinearMatMul", quantised_product},
    {"QuantizeLinear", quantise},
    {"com.microsoft:DequantizeLinear", dequantise},
    {"com.microsoft:DynamicQuantizeMatMul", dynamic_product},
    {"com.microsoft:GatherBlockQuantized", gather_blocks},
    {"com.microsoft:MatMulIntegerToFloat", integer_product_to_float},
    {"com.microsoft:MatMulNBits", packed_product},
    {"com.microsoft:QGemm", quantised_gemm},
    {"com.microsoft:QLinearAdd",
     [](Call& n) { return requantised(n, real_at(n, 0) + real_at(n, 3), 6, n[0].dtype()); }},
    {"com.microsoft:QLinearAveragePool", quantised_average<false>},
    {"com.microsoft:QLinearConcat", quantised_concatenation},
    {"com.microsoft:QLinearGlobalAveragePool", quantised_average<true>},
    {"com.microsoft:QLinearLeakyRelu",
     [](Call& n) {
       return through_reals(n, [&](Value x) { return select(less(x, 0), x * n.real("alpha", 0.01), x); });
     }},
    {"com.microsoft:QLinearMul",
     [](Call& n) { return requantised(n, real_at(n, 0) * real_at(n, 3), 6, n[0].dtype()); }},
    {"com.microsoft:QLinearSigmoid",
     [](Call& n) { return through_reals(n, [](Value x) { return map(Fn::sigmoid, x); }); }},
    {"com.microsoft:QLinearSoftmax", quantised_softmax},
    {"com.microsoft:QLinearWhere",
     [](Call& n) { return requantised(n, select(n[0], real_at(n, 1), real_at(n, 4)), 7, n[1].dtype()); }},
    {"com.microsoft:QuantizeLinear", quantise},
};

}  // namespace

Value integer_product(Value a, Value a_zero, Value b, Value b_zero) {
  const DType dtype = is_float(a.dtype()) || is_float(b.dtype()) ? DType::f32 : DType::i32;
  return numpy_matmul(centred(a, by_row(a_zero), dtype), centred(b, b_zero, dtype));
}

Value dynamically_quantised_product(Value x, Value weights, Value scale, Value zero_point) {
  const Values steps = quantise_dynamically(x);
  return cast(integer_product(steps[0], steps[2], weights, zero_point), DType::f32) * (steps[1] * scale);
}

Family quantisation_operators() { return kOperators; }

}  // namespace cutaway::importer
