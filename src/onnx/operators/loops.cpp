// Loop, Scan and SequenceMap.
#include <algorithm>

#include "onnx/operators/formulas.h"
#include "onnx/operators/loop.h"
#include "onnx/operators/operators.h"
#include "onnx/scope.h"

namespace cutaway::importer {
namespace {

constexpr int64_t kMostUnrolledTrips = 100'000;

// Imports the node's body once. Its inputs come from the node's operands, which counts where the import is deferred.
Data run_body(Call& n, Target& target, const OnnxGraph& body, const Data& arguments) {
  Scope scope(n.scope(), target);
  if (&target == &n.target()) scope.hide_names();
  std::vector<const Entry*> upstream;
  for (int position = 0; position < n.count(); ++position) {
    if (n.entry(position)) upstream.push_back(n.entry(position));
  }
  const int skipped = std::max(n.count() - static_cast<int>(arguments.size()), 0);  // Scan's lengths, in opset 8.
  size_t items = 0;
  for (int i = 0; i < std::ssize(arguments); ++i) {
    Entry& input = scope.define(body.inputs[i].name, arguments[i], upstream);
    if (i + skipped < n.count() && n.entry(i + skipped))
      input.upstream.insert(input.upstream.begin(), n.entry(i + skipped));
    items += arguments[i].items.size();
  }
  scope.session().expand_by(1 + static_cast<int64_t>(body.initializers.size() + (arguments.size() + items / 16) / 16));
  Data results = scope.run(body);
  if (std::ranges::count(results, Datum::Kind::unknown, &Datum::kind) > 0) throw Unknown();
  return results;
}

Values tensors_of(const Data& data, size_t first, size_t end) {
  Values values;
  for (size_t i = first; i < end; ++i) {
    if (!data[i].value) throw RankChanges();
    values.push_back(data[i].value);
  }
  return values;
}

// The body may declare its trip number and condition as vectors of one element.
Value as_declared(Value scalar, const OnnxValue& input) {
  return input.type.shape && input.type.shape->size() == 1 ? reshape(scalar, {1}) : scalar;
}

Value no_slices(Call& n, const OnnxType& declared) {
  Ints shape{0};
  for (const OnnxSize& size : declared.shape.value_or(std::vector<OnnxSize>())) shape.push_back(size.value.value_or(0));
  return constant(n.graph(), Tensor(dtype_from_onnx(declared.element_type).value_or(DType::f32), shape));
}

// For loops that carry a sequence, or a value whose rank changes. Every trip must be decided before the model runs.
Data unrolled_loop(Call& n, const OnnxGraph& body, size_t carried) {
  Data state;
  for (size_t i = 0; i < carried; ++i) state.push_back(n.datum(static_cast<int>(i) + 2));
  std::vector<Values> slices(body.outputs.size() - 1 - carried);
  const int64_t limit = n.has(0) ? n.integer(0) : std::numeric_limits<int64_t>::max();
  bool goes_on = !n.has(1) || n.integer(1) != 0;
  for (int64_t trip = 0; trip < limit && goes_on; ++trip) {
    if (trip == kMostUnrolledTrips) throw n.unsupported(formatted("a sequence that is carried over {} trips", trip));
    Data arguments{as_declared(scalar(n.graph(), DType::i64, trip), body.inputs[0]),
                   as_declared(scalar(n.graph(), DType::boolean, 1), body.inputs[1])};
    arguments.insert(arguments.end(), state.begin(), state.end());
    const Data results = run_body(n, n.target(), body, arguments);
    std::copy_n(results.begin() + 1, carried, state.begin());
    for (size_t i = 0; i < slices.size(); ++i) slices[i].push_back(results[1 + carried + i].value);
    if (!n.has(1)) continue;
    const std::optional<Tensor> condition = results[0].value ? n.known().tensor(results[0].value) : std::nullopt;
    if (!condition || condition->count() != 1)
      throw n.unsupported("a carried sequence and a condition that data decides");
    goes_on = condition->get(0).integer() != 0;
  }
  for (const Values& each : slices) {
    if (std::ranges::count(each, Value()) > 0) throw n.unsupported("a scan output that is no tensor");
    state.emplace_back(each.empty() ? no_slices(n, body.outputs[state.size() + 1].type) : stacked(each));
  }
  return state;
}

Data loop(Call& n) {
  const size_t carried = std::max(n.count(), 2) - 2;
  const OnnxGraph& body = n.subgraph("body", carried + 2, 1 + std::max<size_t>(n.result_count(), carried));
  const auto one_trip = [&](Target& inner, Value trip, Value condition, const Values& state) {
    Data arguments{as_declared(trip, body.inputs[0]), as_declared(condition, body.inputs[1])};
    arguments.insert(arguments.end(), state.begin(), state.end());
    const Data results = run_body(n, inner, body, arguments);
    // Without a condition of its own the loop ignores the body's.
    return Trip{tensors_of(results, 1, 1 + carried), tensors_of(results, 1 + carried, results.size()),
                n.has(1) ? tensors_of(results, 0, 1)[0] : Value()};
  };
  try {
    Data state;
    for (int position = 2; position < n.count(); ++position) state.push_back(n.datum(position));
    const Value most = n.has(0) ? n.single(0) : scalar(n.graph(), DType::i64, highest(DType::i64));
    const Value condition = n.has(1) ? n.single(1) : scalar(n.graph(), DType::boolean, 1);
    const Values results = repeat_while(n.target(), most, condition, tensors_of(state, 0, carried), one_trip);
    return {results.begin(), results.end()};
  } catch (const RankChanges&) {
    return unrolled_loop(n, body, carried);
  }
}

Value reversed(Value x) { return slice(x, 0, x.dim(0) - 1, x.dim(0), -1); }

int64_t listed(const Call& n, std::string_view name, size_t position) {
  const Ints values = n.ints(name);
  return position < values.size() ? values[position] : 0;
}

Values scan_once(Call& n, const Values& operands) {
  const int64_t scanned = n.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(operands)) {
    throw Error(codes::invalid_attribute, "`num_scan_inputs` is {}, but there are {} inputs", scanned, operands.size());
  }
  const size_t carried = operands.size() - scanned;
  const OnnxGraph& body = n.subgraph("body", operands.size(), std::max<size_t>(n.result_count(), carried));
  Values series;
  for (size_t i = 0; i + carried < operands.size(); ++i) {
    const Value x = operands[carried + i];
    series.push_back(move_axis(x, n.axis(listed(n, "scan_input_axes", i), x.rank()), 0));
    if (listed(n, n.opset() < 9 ? "directions" : "scan_input_directions", i) != 0) series[i] = reversed(series[i]);
    if (!provably_differ(series[i].dim(0), series[0].dim(0))) continue;
    throw Error(codes::shape_mismatch, "the scanned inputs have the lengths {} and {}", series[0].dim(0),
                series[i].dim(0));
  }
  const auto one_trip = [&](Target& inner, Value trip, Value /*condition*/, const Values& state) {
    Data arguments(state.begin(), state.end());
    for (const Value x : series) arguments.emplace_back(gather(inner.local(x), trip, 0));
    const Data results = run_body(n, inner, body, arguments);
    return Trip{tensors_of(results, 0, carried), tensors_of(results, carried, results.size())};
  };
  Values results;
  try {
    results = repeat(n.target(), series[0].dim(0), Values(operands.begin(), operands.end() - scanned), one_trip);
  } catch (const RankChanges&) {
    throw Error(codes::shape_mismatch, "the body changes the rank of the state").help("keep its shape on every trip");
  }
  for (size_t i = 0; i + carried < results.size(); ++i) {
    Value& y = results[carried + i];
    if (listed(n, "scan_output_directions", i) != 0) y = reversed(y);
    y = move_axis(y, 0, n.axis(listed(n, "scan_output_axes", i), y.rank()));
  }
  return results;
}

Values scan(Call& n) {
  if (n.opset() >= 9) return scan_once(n, n.operands());
  // In opset 8 every tensor has a batch axis in front.
  if (n.has(0)) throw n.unsupported("`sequence_lens`");
  const Value first = n.ranked(1, 1, kAnyNumber);
  if (!first.dim(0).is_constant()) n.defer(*n.entry(1), /*needs_elements=*/false);
  std::vector<Values> slices(n.result_count());
  for (int64_t item = 0; item < first.dim(0).value(); ++item) {
    Values operands;
    for (int position = 1; position < n.count(); ++position)
      operands.push_back(squeeze(slice(n[position], 0, item, 1), 0));
    const Values results = scan_once(n, operands);
    for (size_t i = 0; i < slices.size(); ++i) slices[i].push_back(results[i]);
  }
  if (first.dim(0) == 0) throw n.unsupported("an empty batch");
  Values results;
  for (const Values& each : slices) results.push_back(stacked(each));
  return results;
}

Data sequence_map(Call& n) {
  const OnnxGraph& body = n.subgraph("body", n.count(), n.result_count());
  const size_t length = n.sequence(0).size();
  Data results(n.result_count(), Datum::sequence_of({}));
  for (size_t item = 0; item < length; ++item) {
    Data arguments;
    for (int position = 0; position < n.count(); ++position) {
      if (!n.get(position) && n.sequence(position).size() != length) {
        throw Error(codes::shape_mismatch, "the sequences differ in length").label(n.label(0)).label(n.label(position));
      }
      arguments.emplace_back(n.get(position) ? n[position] : n.sequence(position)[item]);
    }
    const Data mapped = run_body(n, n.target(), body, arguments);
    for (size_t i = 0; i < results.size(); ++i) {
      if (!mapped[i].value) throw n.unsupported("a body whose result is no tensor");
      results[i].items.push_back(mapped[i].value);
    }
  }
  return results;
}

constexpr Operator kOperators[] = {{"Loop", loop}, {"Scan", scan}, {"SequenceMap", sequence_map}};

}  // namespace

Family loop_operators() { return kOperators; }

}  // namespace cutaway::importer
