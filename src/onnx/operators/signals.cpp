// Fourier transforms and filter banks.
#include "onnx/operators/formulas.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

Value complex_signal(Call& n) {
  const Value x = n.ranked(0, 2, kAnyNumber);
  if (!x.dim(-1).is_constant()) n.defer(*n.entry(0), /*needs_elements=*/false);
  if (x.dim(-1) == 1 || x.dim(-1) == 2) return padded(x, x.rank() - 1, 0, 2 - x.dim(-1));
  throw Error(codes::shape_mismatch, "the last axis of a signal must be 1 for real or 2 for complex numbers")
      .label(n.label(0, formatted("has {} there", x.dim(-1))))
      .help("add the axis with Unsqueeze");
}

// Cut, or filled with zeros, along the last axis but one.
Value fitted(Value x, const Size& length) {
  const int axis = x.rank() - 2;
  const Size kept = min(length, x.dim(axis));
  return padded(slice(x, axis, 0, kept), axis, 0, length - kept);
}

Value half_spectrum(Value y) { return fitted(y, floor_divide(y.dim(-2), 2) + 1); }

// The spectrum of a real signal, whose upper half mirrors the lower, conjugated.
Value whole_spectrum(Value half, const Size& length) {
  const Value bin = iota(half.graph(), length);
  const Value mirror = number(bin, length) - bin;
  const Value values = gather(fitted(half, floor_divide(length, 2) + 1), map(Fn::min, bin, mirror), half.rank() - 2);
  return select(both(unsqueeze(less(mirror, bin), 1), equal(iota(half.graph(), 2), 1)), -values, values);
}

Value fourier_transform(Call& n) {
  const Value signal = complex_signal(n);
  const int last = signal.rank() - 1;
  const int axis = n.axis(n.opset() < 20 ? n.integer("axis") : n.has(2) ? n.integer(2) : -2);
  if (axis == last)
    throw Error(codes::invalid_attribute,
                "the last axis holds the two parts of each number, and cannot be transformed");
  const bool inverse = n.flag("inverse");
  const bool to_real = inverse && n.flag("onesided");
  const Value x = move_axis(signal, axis, last - 1);
  const Size length = n.has(1) ? n.size(1, Sign::not_negative) : to_real ? 2 * (x.dim(-2) - 1) : x.dim(-2);
  Value y = n.graph().emit(Fourier{inverse}, {to_real ? whole_spectrum(x, length) : fitted(x, length)});
  if (n.flag("onesided")) y = inverse ? slice(y, last, 0, 1) : half_spectrum(y);
  return move_axis(y, last - 1, axis);
}

Value short_time_transform(Call& n) {
  // PyTorch's exporter leaves out the last axis of a real signal.
  const Value signal = n.ranked(0, 2, 3).rank() == 2 ? padded(unsqueeze(n[0], 2), 2, 0, 1) : complex_signal(n);
  const Size step = n.size(1, Sign::not_negative);
  const Size length = n.has(2) ? n.ranked(2, 1, 1).dim(0) : n.has(3) ? n.size(3, Sign::not_negative) : signal.dim(1);
  const Value starts = unsqueeze(iota(n.graph(), floor_divide(signal.dim(1) - length, step) + 1), 1);
  Value frames = gather(signal, starts * number(starts, step) + iota(n.graph(), length), 1);
  if (n.has(2)) frames = frames * unsqueeze(n[2], 1);
  const Value y = n.graph().emit(Fourier{}, {frames});
  return n.flag("onesided") ? half_spectrum(y) : y;
}

// Triangles between bins that are evenly spaced on the mel scale.
Value mel_weights(Call& n) {
  const auto real = [&](int position) { return cast(n.single(position), DType::f64); };
  const auto mel = [](Value hertz) { return map(Fn::log, hertz / 700 + 1); };
  const Size bands = n.size(0, Sign::not_negative);
  const Value mels =
      iota(n.graph(), bands + 2, DType::f64) * ((mel(real(4)) - mel(real(3))) / (real(0) + 2)) + mel(real(3));
  const Value edges = map(Fn::floor, (map(Fn::exp, mels) - 1) * 700 * (real(1) + 1) / real(2));
  const Value low = slice(edges, 0, 0, bands);
  const Value centre = slice(edges, 0, 1, bands);
  const Value high = slice(edges, 0, 2, bands);
  const Value bin = unsqueeze(iota(n.graph(), floor_divide(n.size(1, Sign::not_negative), 2) + 1, DType::f64), 1);
  const Value slope = select(less(bin, centre), (bin - low) / map(Fn::max, centre - low, 1),
                             (high - bin) / map(Fn::max, high - centre, 1));
  return cast(select(equal(bin, centre), 1, map(Fn::relu, slope)), n.dtype("output_datatype"));
}

constexpr Operator kOperators[] = {
    {"DFT", fourier_transform}, {"MelWeightMatrix", mel_weights}, {"STFT", short_time_transform}};

}  // namespace

Family signal_operators() { return kOperators; }

}  // namespace cutaway::importer
