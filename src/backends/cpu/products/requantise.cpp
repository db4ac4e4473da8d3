#include "backends/cpu/products/requantise.h"

#include <cmath>

#include "ops/builder.h"

namespace cutaway::cpu {
namespace {

using Kind = Instruction::Kind;
using Numbers = std::vector<double>;  // One for each column.
constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool is_uniform(const Numbers& numbers) { return std::ranges::count(numbers, numbers[0]) == std::ssize(numbers); }

// clamp(x * scale + bias + residual * residual_factor), perhaps rounded, where x is the anchor or the stage before.
struct Stage {
  explicit Stage(int64_t columns) : scale(columns, 1), bias(columns, 0) {}

  bool is_clamped() const { return low > -kInfinity || high < kInfinity; }

  Numbers scale;
  Numbers bias;
  std::optional<int> residual;
  double residual_factor = 0;
  double low = -kInfinity;
  double high = kInfinity;
  bool rounds = false;
};

// Follows an epilogue from its anchor to its store, and folds each operation into one of two stages.
class Collapser {
 public:
  explicit Collapser(const Group& group)
      : group_(group),
        body_(group.kernel.body),
        columns_(group.kernel.extents[1]),
        dense_(Index::axis(0, group.kernel.extents[0]) * columns_ + Index::axis(1, columns_)) {}

  std::optional<Requantiser::Formula> run() const {
    const Instruction& store = body_.back();
    if (group_.outputs.size() != 1 || store.index != dense_) return std::nullopt;
    const std::optional<Chain> chain = follow(store.arguments[0]);
    if (!chain || !chain->has_anchor) return std::nullopt;
    std::vector<Stage> stages = chain->stages;
    const bool to_bytes = store.dtype == DType::u8 && stages.back().rounds && fits_a_byte(stages.back());
    if (!to_bytes && store.dtype != DType::f32) return std::nullopt;
    if (!to_bytes && stages.back().rounds) stages.emplace_back(columns_);
    if (stages.size() == 1 && stages[0].residual) {
      stages.push_back(stages[0]);
      stages[0] = Stage(columns_);
      std::swap(stages[0].scale, stages[1].scale);
      std::swap(stages[0].bias, stages[1].bias);
    }
    if (stages.size() > 2 || stages[0].residual) return std::nullopt;
    return formula_of(stages, store.dtype);
  }

 private:
  // A value as stages. Without the anchor it is one stage: a constant, perhaps plus a multiple of the residual.
  struct Chain {
    std::vector<Stage> stages;
    bool has_anchor = false;

    bool is_constant() const { return !has_anchor && !stages[0].residual; }
  };

  static bool fits_a_byte(const Stage& stage) { return stage.low >= 0 && stage.high <= 255; }

  std::optional<Requantiser::Formula> formula_of(const std::vector<Stage>& stages, DType dtype) const {
    const Stage& first = stages[0];
    const Stage& second = stages.back();
    const auto bounds_of = [](const Stage& stage) { return simd::Bounds{float(stage.low), float(stage.high)}; };
    Requantiser::Formula formula{.scale = {first.scale.begin(), first.scale.end()},
                                 .bias = {first.bias.begin(), first.bias.end()},
                                 .residual = second.residual};
    constexpr int64_t kWidestVector = 16;
    formula.scale.resize(columns_ + kWidestVector);
    formula.bias.resize(columns_ + kWidestVector);
    simd::Rescaling& constants = formula.constants;
    constants.first = bounds_of(first);
    constants.out.dtype = dtype;
    if (stages.size() == 1) return formula;
    if (!is_uniform(second.scale) || !is_uniform(second.bias)) return std::nullopt;
    constants.has_second = true;
    constants.rounds = first.rounds;
    constants.factor = float(second.scale[0]);
    constants.residual_factor = float(second.residual_factor);
    constants.offset = float(second.bias[0]);
    constants.second = bounds_of(second);
    return formula;
  }

  std::optional<Chain> leaf(const Instruction& in) const {
    Chain chain{{Stage(columns_)}, in.kind == Kind::anchor};
    Stage& stage = chain.stages[0];
    if (in.kind == Kind::anchor) return chain;
    if (in.kind == Kind::literal) {
      std::ranges::fill(stage.bias, in.value.real());
      return chain;
    }
    if (in.kind != Kind::load || !in.guards.empty()) return std::nullopt;
    const Tensor* constant = constant_of(group_.inputs[in.buffer]);
    if (constant != nullptr && !in.index.depends_on(0) && dependencies(in).empty()) {
      for (int64_t c = 0; c < columns_; ++c) stage.bias[c] = constant->get(in.index.evaluate(Ints{0, c})).real();
      return chain;
    }
    if (in.dtype != DType::u8 || in.index != dense_) return std::nullopt;
    stage.residual = in.buffer;
    stage.residual_factor = 1;
    return chain;
  }

  std::optional<Chain> follow(int id) const {
    const Instruction& in = body_[id];
    if (in.kind != Kind::map && in.kind != Kind::cast) return leaf(in);
    std::optional<Chain> x = follow(in.arguments[0]);
    if (!x) return std::nullopt;
    if (in.kind == Kind::cast) {
      const bool is_exact =
          in.dtype == DType::f32 || (in.dtype == DType::u8 && x->stages.back().rounds && fits_a_byte(x->stages.back()));
      return is_exact ? x : std::nullopt;
    }
    if (in.arguments.size() == 1) return apply_unary(in.fn, *std::move(x));
    std::optional<Chain> y = in.arguments.size() == 2 ? follow(in.arguments[1]) : std::nullopt;
    if (!y || (!is_float(in.dtype) && in.fn != Fn::add && in.fn != Fn::sub)) return std::nullopt;
    const bool commutes = in.fn != Fn::sub && in.fn != Fn::div;
    if (commutes && (y->has_anchor || x->is_constant())) std::swap(x, y);
    if (y->has_anchor) return std::nullopt;
    return apply_binary(in.fn, *std::move(x), y->stages[0]);
  }

  static std::optional<Chain> apply_unary(Fn fn, Chain x) {
    Stage& stage = x.stages.back();
    if (!x.has_anchor || (fn != Fn::relu && fn != Fn::round)) return std::nullopt;
    if (fn == Fn::relu) return clamp(std::move(x), 0, kInfinity);
    stage.rounds = true;
    stage.low = std::nearbyint(stage.low);
    stage.high = std::nearbyint(stage.high);
    return x;
  }

  static std::optional<Chain> clamp(Chain x, double low, double high) {
    Stage& stage = x.stages.back();
    if (!x.has_anchor || (stage.rounds && (low != std::floor(low) || high != std::floor(high)))) return std::nullopt;
    stage.low = std::clamp(stage.low, low, high);
    stage.high = std::clamp(stage.high, low, high);
    return x;
  }

  std::optional<Chain> apply_binary(Fn fn, Chain x, const Stage& y) const {
    const double number = y.bias[0];
    const bool is_number = !y.residual && is_uniform(y.bias);
    if (!std::ranges::all_of(y.bias, [](double value) { return std::isfinite(value); })) return std::nullopt;
    if (is_number && fn == Fn::max) return clamp(std::move(x), number, kInfinity);
    if (is_number && fn == Fn::min) return clamp(std::move(x), -kInfinity, number);
    const bool shifts = fn == Fn::add || fn == Fn::sub;
    if (!shifts && (y.residual || (fn != Fn::mul && fn != Fn::div))) return std::nullopt;

    // A number passes through a clamp if it keeps the order, and through rounding if it adds a whole number. (A tie
    // may then go the other way.)
    const Stage& last = x.stages.back();
    const bool passes_clamp = is_number && (shifts || number > 0);
    const bool passes_rounding = is_number && shifts && number == std::floor(number);
    if ((last.is_clamped() && !passes_clamp) || (last.rounds && !passes_rounding)) x.stages.emplace_back(columns_);
    Stage& stage = x.stages.back();
    if (stage.residual && (y.residual || (!shifts && !is_number))) return std::nullopt;

    const auto apply = [&](double a, double b) {
      return fn == Fn::add ? a + b : fn == Fn::sub ? a - b : fn == Fn::mul ? a * b : a / b;
    };
    for (int64_t c = 0; c < columns_; ++c) {
      stage.bias[c] = apply(stage.bias[c], y.bias[c]);
      if (!shifts) stage.scale[c] = apply(stage.scale[c], y.bias[c]);
    }
    if (stage.is_clamped()) {
      stage.low = apply(stage.low, number);
      stage.high = apply(stage.high, number);
    }
    if (y.residual) stage.residual = y.residual;
    stage.residual_factor = apply(stage.residual_factor, shifts ? y.residual_factor : number);
    return x;
  }

  const Group& group_;
  const std::vector<Instruction>& body_;
  int64_t columns_;
  Index dense_;
};

}  // namespace

std::optional<Requantiser::Formula> Requantiser::formula_of(const Group& group) {
  constexpr size_t kLongestBody = 48;  // The search takes each path anew.
  std::optional<Formula> formula = group.kernel.body.size() <= kLongestBody ? Collapser(group).run() : std::nullopt;
  if (!formula) return std::nullopt;
  const auto are_below = [](const std::vector<float>& numbers, float bound) {
    return std::ranges::all_of(numbers, [&](float number) { return std::abs(number) < bound; });
  };
  formula->suits_registers =
      formula->constants.out.dtype == DType::u8 && are_below(formula->scale, 0.5F) && are_below(formula->bias, 1e9F);
  return formula;
}

Requantiser::Requantiser(const Group& group, CpuStep& step)
    : columns_(group.kernel.extents[1]), formula_(formula_of(group)) {
  if (formula_) return;
  program_.emplace(group.kernel, DType::i32);
  scratch_ = step.reserve_for_each_thread(program_->scratch_bytes());
}

void Requantiser::run(const Launch& launch, int thread, const Block& block, const Tile& sums) const {
  if (program_) return program_->run_block(launch, scratch_.in(launch, thread), block, sums);
  simd::Rescaling job = rescaling(launch, block);
  job.sums = sums;
  simd::rescale(job);
}

std::optional<simd::Rescaling> Requantiser::in_registers(const Launch& launch, const Block& block) const {
  return formula_ && formula_->suits_registers ? std::optional(rescaling(launch, block)) : std::nullopt;
}

simd::Rescaling Requantiser::rescaling(const Launch& launch, const Block& block) const {
  simd::Rescaling job = formula_->constants;
  const int64_t first = block.row * columns_ + block.column;
  job.scale = formula_->scale.data() + block.column;
  job.bias = formula_->bias.data() + block.column;
  if (formula_->residual) job.residual = static_cast<const uint8_t*>(launch.inputs[*formula_->residual]) + first;
  job.out.data = static_cast<std::byte*>(launch.outputs[0]) + first * (job.out.dtype == DType::u8 ? 1 : 4);
  job.out.row_stride = columns_;
  job.rows = block.rows;
  job.columns = block.columns;
  return job;
}

}  // namespace cutaway::cpu
