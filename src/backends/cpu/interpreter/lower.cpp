// Turns a kernel into passes of tile operations.
#include <algorithm>

#include "backends/cpu/interpreter/functions.h"
#include "backends/cpu/interpreter/operation.h"

namespace cutaway::cpu {
namespace {

using Source = Instruction::Kind;
using Kind = Operation::Kind;

uint64_t bits_of(DType dtype, Scalar value) {
  uint64_t bits = 0;
  store_scalar(dtype, &bits, value);
  return bits;
}

Fn combining_function(Reduction reduction) {
  if (reduction == Reduction::min) return Fn::min;
  if (reduction == Reduction::max) return Fn::max;
  return reduction == Reduction::product ? Fn::mul : Fn::add;
}

class Lowering {
 public:
  Lowering(const Kernel& kernel, Tiling tiling, DType anchor_dtype)
      : kernel_(kernel),
        rows_(kernel, tiling.row_axis),
        columns_(kernel, tiling.column_axis),
        anchor_dtype_(anchor_dtype),
        values_(kernel.body.size()),
        results_(kernel.body.size()),
        accumulators_(kernel.body.size()) {
    lowered_.tiling = std::move(tiling);
  }

  Lowered run() && {
    const auto domain = std::span(lowered_.tiling.loops).subspan(kernel_.parallel_axes);
    if (std::ranges::all_of(domain, [](const Loop& loop) { return loop.tile_count() == 1; })) {
      emit_one_pass();
    } else {
      emit_pass_for_each_level();
    }
    lowered_.value_count = static_cast<int>(values_.size());
    return std::move(lowered_);
  }

 private:
  struct Facts {
    DType dtype = DType::f32;
    bool has_rows = false;
    bool has_columns = false;
  };

  int argument(const Instruction& instruction) const { return results_[instruction.arguments[0]]; }
  int count() const { return static_cast<int>(kernel_.body.size()); }

  void emit_one_pass() {
    lowered_.passes.push_back({.over_domain = true});
    for (int id = 0; id < count(); ++id) {
      if (kernel_.body[id].kind == Source::reduce) {
        emit_start(id);
        emit_fold(id);
      }
      emit(id);
    }
  }

  // An instruction's level is the number of reductions that must end, one after another, before it can run.
  // Values over the domain are computed again in each pass that needs them.
  void emit_pass_for_each_level() {
    const std::vector<bool> in_domain = varies_over_domain(kernel_);
    std::vector<int> levels(count());
    for (int id = 0; id < count(); ++id) {
      for (const int other : dependencies(kernel_.body[id])) levels[id] = std::max(levels[id], levels[other]);
      if (kernel_.body[id].kind == Source::reduce) ++levels[id];
    }
    for (int level = 0; level <= std::ranges::max(levels); ++level) {
      const auto folds_now = [&](int id) { return kernel_.body[id].kind == Source::reduce && levels[id] == level + 1; };
      lowered_.passes.push_back({.over_domain = false});
      for (int id = 0; id < count(); ++id) {
        if (levels[id] == level && !in_domain[id]) emit(id);
        if (folds_now(id)) emit_start(id);
      }

      std::vector<bool> needed(count());
      for (int id = count() - 1; id >= 0; --id) {
        if (kernel_.body[id].kind == Source::store && in_domain[id] && levels[id] == level) needed[id] = true;
        if (!needed[id] && !folds_now(id)) continue;
        for (const int other : dependencies(kernel_.body[id])) needed[other] = in_domain[other];
      }
      lowered_.passes.push_back({.over_domain = true});
      for (int id = 0; id < count(); ++id) {
        if (needed[id]) emit(id);
        if (folds_now(id)) emit_fold(id);
      }
    }
    std::erase_if(lowered_.passes, [](const Pass& pass) { return pass.operations.empty(); });
  }

  std::vector<Operation>& operations() { return lowered_.passes.back().operations; }

  // Appends the operation as a new value, which varies wherever its operands do.
  int add(Operation operation) {
    for (const std::vector<int>* operands : {&operation.arguments, &operation.positions}) {
      for (const int operand : *operands) {
        operation.has_rows |= values_[operand].has_rows;
        operation.has_columns |= values_[operand].has_columns;
      }
    }
    operation.result = static_cast<int>(values_.size());
    operation.fill = conversion_function(operation.dtype, operation.dtype, false);
    values_.push_back({operation.dtype, operation.has_rows, operation.has_columns});
    operations().push_back(std::move(operation));
    return operations().back().result;
  }

  int literal(DType dtype, Scalar value) {
    return add({.kind = Kind::literal, .dtype = dtype, .bits = bits_of(dtype, value)});
  }

  int conversion(int value, DType to, bool saturate = true) {
    const TileFunction function = conversion_function(values_[value].dtype, to, true);
    return add({.kind = Kind::map, .dtype = to, .arguments = {value}, .function = function, .saturate = saturate});
  }

  // Rounds or wraps to `to`, and gives the result in that type's lanes.
  int cast(int value, DType to, bool saturate = true) {
    if (values_[value].dtype != to) value = conversion(value, to, saturate);
    return lane_type(to) == to ? value : conversion(value, lane_type(to));
  }

  int map(Fn fn, DType declared, std::vector<int> arguments) {
    const DType lanes = lane_type(declared);
    const int value = add({.kind = Kind::map,
                           .dtype = gives_boolean(fn) ? DType::i32 : lanes,
                           .arguments = std::move(arguments),
                           .function = map_function(fn, lanes),
                           .fn = fn,
                           .declared = declared});
    const bool stays_in_range = gives_boolean(fn) || fn == Fn::select || fn == Fn::min || fn == Fn::max ||
                                fn == Fn::bit_and || fn == Fn::bit_or || fn == Fn::bit_xor;
    return is_float(declared) || stays_in_range ? value : cast(value, declared);
  }

  // An operation that evaluates the instruction's index and guards.
  Operation accessing(Kind kind, const Instruction& instruction, DType dtype) const {
    Operation operation{.kind = kind, .dtype = dtype, .positions = positions_of(instruction)};
    const auto address = [&](const Index& index, int64_t extent) {
      operation.has_rows |= index.depends_on(lowered_.tiling.row_axis);
      operation.has_columns |= index.depends_on(lowered_.tiling.column_axis);
      return Address{index, rows_.stride(index).value_or(0), columns_.stride(index).value_or(0), extent};
    };
    Access& access = operation.access;
    access.mode = !columns_.is_regular(instruction) ? Access::Mode::by_elements
                  : rows_.is_regular(instruction)   ? Access::Mode::by_tiles
                                                    : Access::Mode::by_rows;
    access.buffer = instruction.buffer;
    access.dtype = instruction.dtype;
    access.element_bytes = static_cast<int64_t>(byte_size(instruction.dtype));
    access.address = address(instruction.index, 0);
    for (const Guard& guard : instruction.guards) access.guards.push_back(address(guard.index, guard.extent));
    const auto is_slanted = [](const Address& guard) { return guard.step != 0 && guard.row_stride != 0; };
    if (access.mode == Access::Mode::by_tiles && std::ranges::any_of(access.guards, is_slanted)) {
      access.mode = Access::Mode::by_rows;
    }
    const int64_t inner_stride = operation.has_columns ? access.address.step
                                 : operation.has_rows  ? access.address.row_stride
                                                       : 1;
    access.in_place = access.mode == Access::Mode::by_tiles && access.dtype == dtype && inner_stride == 1;
    return operation;
  }

  int load(const Instruction& instruction) {
    Operation operation = accessing(Kind::load, instruction, lane_type(instruction.dtype));
    if (loads_by_columns(instruction, rows_, columns_)) operation.access.mode = Access::Mode::by_columns;
    const bool unit_steps = operation.access.mode == Access::Mode::by_elements || operation.access.address.step == 1;
    operation.function = conversion_function(instruction.dtype, operation.dtype, unit_steps);
    operation.bits = bits_of(operation.dtype, instruction.value);
    return add(std::move(operation));
  }

  int inside(const Instruction& instruction) {
    Operation operation = accessing(Kind::inside, instruction, DType::i32);
    operation.access.dtype = DType::i32;
    operation.access.element_bytes = sizeof(int32_t);
    operation.access.in_place = false;
    operation.function = conversion_function(DType::i32, DType::i32, false);
    return add(std::move(operation));
  }

  // Indices name a position by its instruction, so its value keeps that number.
  int position(int id) {
    const Instruction& instruction = kernel_.body[id];
    Operation operation = accessing(Kind::position, instruction, DType::i64);
    operation.arguments = {cast(argument(instruction), DType::i64)};
    operation.extent = instruction.extent;
    values_[id] = values_[add(std::move(operation))];
    return operations().back().result = id;
  }

  void store(const Instruction& instruction) {
    const int value = argument(instruction);
    const Facts facts = values_[value];
    Operation operation = accessing(Kind::store, instruction, facts.dtype);
    const auto producer = std::ranges::find(operations(), value, &Operation::result);
    if (operation.access.in_place && operation.positions.empty() && producer != operations().end() &&
        producer->kind == Kind::map && !producer->writes_output && facts.has_rows == operation.has_rows &&
        facts.has_columns == operation.has_columns) {
      producer->writes_output = true;
      producer->access = operation.access;
      return;
    }
    const bool scatters = operation.access.mode == Access::Mode::by_elements;
    if (scatters && rows_.is_regular(instruction)) operation.access.mode = Access::Mode::by_columns;
    const bool unit_steps = facts.has_columns && (scatters || operation.access.address.step == 1);
    operation.function = conversion_function(facts.dtype, instruction.dtype, unit_steps);
    operation.arguments = {value};
    add(std::move(operation));
  }

  void emit_start(int id) {
    const Instruction& instruction = kernel_.body[id];
    const DType lanes = lane_type(instruction.dtype);
    accumulators_[id] = add({.kind = Kind::start,
                             .dtype = lanes,
                             .has_rows = lowered_.tiling.row_axis < kernel_.parallel_axes,
                             .has_columns = lowered_.tiling.column_axis < kernel_.parallel_axes,
                             .bits = bits_of(lanes, neutral_element(instruction.reduction, instruction.dtype))});
  }

  void emit_fold(int id) {
    const Instruction& instruction = kernel_.body[id];
    const Facts operand = values_[argument(instruction)];
    const Fn fn = combining_function(instruction.reduction);
    operations().push_back({.kind = Kind::fold,
                            .result = accumulators_[id],
                            .arguments = {argument(instruction)},
                            .function = fold_function(fn, operand.dtype, operand.has_columns),
                            .fn = fn,
                            .declared = operand.dtype});
  }

  int finish_reduction(int id) {
    const Instruction& instruction = kernel_.body[id];
    const DType lanes = lane_type(instruction.dtype);
    int value = accumulators_[id];
    if (instruction.reduction == Reduction::mean) {
      const int64_t points = product(std::span(kernel_.extents).subspan(kernel_.parallel_axes));
      value = map(Fn::div, lanes, {value, literal(lanes, points)});
    }
    return is_float(instruction.dtype) ? value : cast(value, instruction.dtype);
  }

  int map(const Instruction& instruction) {
    std::vector<int> arguments;
    for (const int id : instruction.arguments) arguments.push_back(results_[id]);
    const Instruction& last = kernel_.body[instruction.arguments.back()];
    if (instruction.fn == Fn::bit_not && last.dtype == DType::boolean) {
      return map(Fn::bit_xor, last.dtype, {arguments[0], literal(DType::i32, 1)});
    }
    if (instruction.fn == Fn::pow && last.kind == Source::literal && last.value.real() == 2) {
      return map(Fn::mul, last.dtype, {arguments[0], arguments[0]});
    }
    return map(instruction.fn, last.dtype, arguments);
  }

  int value_of(int id) {
    const Instruction& instruction = kernel_.body[id];
    const DType lanes = lane_type(instruction.dtype);
    switch (instruction.kind) {
      case Source::literal:
        return literal(lanes, instruction.value);
      case Source::index:
        return cast(add(accessing(Kind::index, instruction, DType::i64)), instruction.dtype);
      case Source::inside:
        return inside(instruction);
      case Source::load:
        return load(instruction);
      case Source::anchor:
        return cast(add({.kind = Kind::anchor, .dtype = anchor_dtype_, .has_rows = true, .has_columns = true}), lanes);
      case Source::map:
        return map(instruction);
      case Source::position:
        return position(id);
      case Source::reduce:
        return finish_reduction(id);
      default:
        return cast(argument(instruction), instruction.cast.soft ? lanes : instruction.cast.to,
                    instruction.cast.saturate);
    }
  }

  void emit(int id) {
    if (kernel_.body[id].kind == Source::store) return store(kernel_.body[id]);
    results_[id] = value_of(id);
  }

  const Kernel& kernel_;
  AxisSteps rows_;
  AxisSteps columns_;
  DType anchor_dtype_;
  Lowered lowered_;
  std::vector<Facts> values_;
  std::vector<int> results_;  // Each instruction's value, in the latest pass that has it.
  std::vector<int> accumulators_;
};

}  // namespace

Lowered lower(const Kernel& kernel, Tiling tiling, DType anchor_dtype) {
  return Lowering(kernel, std::move(tiling), anchor_dtype).run();
}

}  // namespace cutaway::cpu
