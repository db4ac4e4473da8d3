// RNN, GRU and LSTM. The input's share of every gate is one product, ahead of the loop over time.
#include <algorithm>
#include <array>
#include <cctype>

#include "onnx/operators/formulas.h"
#include "onnx/operators/linear.h"
#include "onnx/operators/loop.h"
#include "onnx/operators/operators.h"

namespace cutaway::importer {
namespace {

struct Activation {
  std::string_view name;
  Value (*formula)(Value x, double alpha, double beta);
  std::optional<double> alpha;  // The default, for those that take one.
  std::optional<double> beta;
};

constexpr std::array kActivations{
    Activation{"relu", [](Value x, double, double) { return map(Fn::relu, x); }},
    Activation{"tanh", [](Value x, double, double) { return map(Fn::tanh, x); }},
    Activation{"sigmoid", [](Value x, double, double) { return map(Fn::sigmoid, x); }},
    Activation{"softplus", [](Value x, double, double) { return map(Fn::softplus, x); }},
    Activation{"softsign", [](Value x, double, double) { return x / (map(Fn::abs, x) + 1); }},
    Activation{"affine", [](Value x, double a, double b) { return x * a + b; }, 1, 0},
    Activation{"scaledtanh", [](Value x, double a, double b) { return map(Fn::tanh, x * b) * a; }, 1, 1},
    Activation{"hardsigmoid", [](Value x, double a, double b) { return clamp(x * a + b, 0, 1); }, 0.2, 0.5},
    Activation{"leakyrelu", [](Value x, double a, double) { return select(less(x, 0), x * a, x); }, 0.01},
    Activation{"thresholdedrelu", [](Value x, double a, double) { return select(less(a, x), x, 0); }, 1},
    Activation{"elu", [](Value x, double a, double) { return select(less(x, 0), (map(Fn::exp, x) - 1) * a, x); }, 1},
};

bool is_quantised(const Call& n) { return n.op_type() == "DynamicQuantizeLSTM"; }

// For that operator: x times one direction of operand 1 or 2. Its constants are sliced in `target`, since the
// integer kernels must see them as constants.
Value quantised_share(const Call& n, Target& target, Value x, int position, int direction) {
  const auto own = [&](int operand) {
    return squeeze(slice(target.local(n.ranked(operand, 1, 3)), 0, direction, 1), 0);
  };
  return dynamically_quantised_product(x, own(position), own(6 + 2 * position), own(7 + 2 * position));
}

// One direction of a layer, within one step.
struct Cell {
  Value gate(Value all, int index) const { return slice(all, all.rank() - 1, hidden * index, hidden); }
  Value activate(int which, Value x, bool is_clipped = true) const {
    const Activation& f = activations[which];
    return f.formula(clip && is_clipped ? clamp(x, -*clip, *clip) : x, f.alpha.value_or(0), f.beta.value_or(0));
  }

  Size hidden;
  std::optional<double> clip;
  std::span<const Activation> activations;
  int direction;
  Value recurrence;  // [hidden, gates * hidden]. Null if it is quantised.
  Value extra;       // LSTM: the peepholes, or null. GRU: the recurrent bias of the hidden gate.
  Target* body = nullptr;
};

struct Layer {
  int gates;
  int states;
  std::initializer_list<std::string_view> activations;
  Values (*step)(const Call& n, const Cell& cell, Value input, const Values& state);
};

Values rnn_step(const Call& /*n*/, const Cell& cell, Value input, const Values& state) {
  return {cell.activate(0, input + matmul(state[0], cell.recurrence))};
}

Values gru_step(const Call& n, const Cell& cell, Value input, const Values& state) {
  const Value h = state[0];
  const bool resets_late = n.flag("linear_before_reset");
  const Value shares = matmul(h, resets_late ? cell.recurrence : slice(cell.recurrence, 1, 0, cell.hidden * 2));
  const Value update = cell.activate(0, cell.gate(input, 0) + cell.gate(shares, 0));
  const Value reset = cell.activate(0, cell.gate(input, 1) + cell.gate(shares, 1));
  const Value kept = resets_late ? reset * (cell.gate(shares, 2) + cell.extra)
                                 : matmul(reset * h, cell.gate(cell.recurrence, 2)) + cell.extra;
  return {(1 - update) * cell.activate(1, cell.gate(input, 2) + kept) + update * h};
}

Values lstm_step(const Call& n, const Cell& cell, Value input, const Values& state) {
  const Value all = input + (cell.recurrence ? matmul(state[0], cell.recurrence)
                                             : quantised_share(n, *cell.body, state[0], 2, cell.direction));
  const auto gate = [&](int index, Value memory) {
    return cell.activate(
        0, cell.extra ? cell.gate(all, index) + cell.gate(cell.extra, index) * memory : cell.gate(all, index));
  };
  const Value admit = gate(0, state[1]);
  const Value forget = n.flag("input_forget") ? 1 - admit : gate(2, state[1]);
  const Value memory = forget * state[1] + admit * cell.activate(1, cell.gate(all, 3));
  return {gate(1, memory) * cell.activate(2, memory, /*is_clipped=*/false), memory};
}

std::vector<Activation> activations_of(const Call& n, const Layer& layer, int directions) {
  std::vector<std::string> names = n.has("activations") ? n.texts("activations") : std::vector<std::string>();
  for (int i = 0; i < directions && !n.has("activations"); ++i)
    names.insert(names.end(), layer.activations.begin(), layer.activations.end());
  if (names.size() < layer.activations.size() * directions) {
    throw Error(codes::invalid_attribute, "`activations` lists {}, but {} are needed", names.size(),
                layer.activations.size() * directions);
  }
  std::vector<double> alphas = n.reals("activation_alpha");
  std::vector<double> betas = n.reals("activation_beta");
  const auto take = [](std::optional<double>& parameter, std::vector<double>& given) {
    if (!parameter || given.empty()) return;
    parameter = given.front();
    given.erase(given.begin());
  };
  std::vector<Activation> chosen;
  for (std::string& name : names) {
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    const auto* found = std::ranges::find(kActivations, name, &Activation::name);
    if (found == kActivations.end()) throw Error(codes::invalid_attribute, "\"{}\" is no activation of ONNX", name);
    take(chosen.emplace_back(*found).alpha, alphas);
    take(chosen.back().beta, betas);
  }
  return chosen;
}

// The operand, which must have this shape, or else zeros.
Value parameter(Call& n, int position, const Shape& shape) {
  if (!n.has(position)) return filled(n.graph(), {n[0].dtype(), shape}, 0);
  if (!provably_differ(n[position].type(), {n[position].dtype(), shape})) return n[position];
  throw Error(codes::shape_mismatch, "input {} of {} must have the shape {}, but is {}", position, n.op_type(), shape,
              n[position].type())
      .label(n.label(0))
      .label(n.label(position, formatted("should be {}", shape)))
      .help("check `hidden_size`, `direction` and `layout` against the weights");
}

// Gives the last states, then the hidden state at every time.
Values run_direction(Call& n, const Layer& layer, const Cell& cell, Value inputs, const Values& initial,
                     bool backwards) {
  const Size& steps = inputs.dim(0);
  const auto flipped = [&](Value x) { return backwards ? slice(x, 0, steps - 1, steps, -1) : x; };
  const Value ordered = flipped(inputs);
  // Past the end of its own sequence, an item keeps its state and gives zeros.
  const Value active =
      n.has(4) ? less(unsqueeze(flipped(positions_along(inputs, 0)), 0), along(cast(n[4], DType::i64), 2, 4)) : Value();
  Values results =
      repeat(n.target(), steps, initial, [&](Target& body, Value trip, Value /*condition*/, const Values& state) {
        Cell local = cell;
        local.body = &body;
        if (cell.recurrence) local.recurrence = body.local(cell.recurrence);
        if (cell.extra) local.extra = body.local(cell.extra);
        Values next = layer.step(n, local, gather(body.local(ordered), trip, 0), state);
        if (!active) return Trip{next, {next[0]}};
        const Value goes_on = squeeze(gather(body.local(active), trip, 1), 0);
        const Value shown = select(goes_on, next[0], 0);
        for (size_t i = 0; i < next.size(); ++i) next[i] = select(goes_on, next[i], state[i]);
        return Trip{next, {shown}};
      });
  results.back() = flipped(results.back());
  return results;
}

Values recurrent(Call& n, const Layer& layer) {
  const bool batch_first = n.flag("layout");
  const auto swapped = [&](Value x) { return batch_first ? transpose(x, {1, 0, 2}) : x; };
  const Value x = swapped(n.ranked(0, 3, 3));
  const std::string direction = n.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = direction == "bidirectional" ? 2 : 1;
  const Size hidden = n.has("hidden_size") ? n.integer("hidden_size") : n.ranked(2, 3, 3).dim(2);
  const Size width = hidden * layer.gates;
  const Shape state_shape = batch_first ? Shape{x.dim(1), directions, hidden} : Shape{directions, x.dim(1), hidden};
  const std::vector<Activation> activations = activations_of(n, layer, directions);

  std::vector<Values> parts(layer.states + 1);
  for (int i = 0; i < directions; ++i) {
    const auto own = [&](Value all) { return squeeze(slice(all, 0, i, 1), 0); };
    Cell cell{hidden, n.has("clip") ? std::optional(n.real("clip")) : std::nullopt,
              std::span(activations).subspan(i * layer.activations.size()), i};
    if (!is_quantised(n)) cell.recurrence = transpose(own(parameter(n, 2, {directions, width, hidden})), {1, 0});
    const Value biases = own(parameter(n, 3, {directions, width * 2}));
    Value recurrent_bias = slice(biases, 0, width, width);
    if (layer.step == gru_step) {
      cell.extra = cell.gate(recurrent_bias, 2);
      recurrent_bias = padded(slice(recurrent_bias, 0, 0, hidden * 2), 0, 0, hidden);
    }
    if (n.has(7)) cell.extra = own(parameter(n, 7, {directions, hidden * 3}));
    const Value shares = is_quantised(n)
                             ? quantised_share(n, n.target(), x, 1, i)
                             : matmul(x, transpose(own(parameter(n, 1, {directions, width, x.dim(2)})), {1, 0}));
    const Value inputs = shares + (slice(biases, 0, 0, width) + recurrent_bias);
    Values initial;
    for (int state = 0; state < layer.states; ++state) {
      initial.push_back(reshape(own(swapped(parameter(n, 5 + state, state_shape))), {x.dim(1), hidden}));
    }
    const Values results = run_direction(n, layer, cell, inputs, initial, i == 1 || direction == "reverse");
    for (size_t part = 0; part < parts.size(); ++part) parts[part].push_back(results[part]);
  }
  Values outputs{transpose(stacked(parts.back()), batch_first ? Ints{2, 1, 0, 3} : Ints{1, 0, 2, 3})};
  for (int state = 0; state < layer.states; ++state) outputs.push_back(swapped(stacked(parts[state])));
  return outputs;
}

Values lstm(Call& n) { return recurrent(n, {4, 2, {"sigmoid", "tanh", "tanh"}, lstm_step}); }

constexpr Operator kOperators[] = {
    {"GRU", [](Call& n) { return recurrent(n, {3, 1, {"sigmoid", "tanh"}, gru_step}); }},
    {"LSTM", lstm},
    {"RNN", [](Call& n) { return recurrent(n, {1, 1, {"tanh"}, rnn_step}); }},
    {"com.microsoft:DynamicQuantizeLSTM", lstm},
};

}  // namespace

Family recurrent_operators() { return kOperators; }

}  // namespace cutaway::importer
