#include "backends/cpu/interpreter/tiling.h"

#include <functional>
#include <limits>
#include <numeric>

namespace cutaway::cpu {
namespace {

using Kind = Instruction::Kind;
using AtomVisitor = std::function<void(const Index::Atom&)>;

void visit_atoms(const Index& index, const AtomVisitor& visit) {
  for (const Index::Term& term : index.terms()) {
    visit(term.atom);
    if (term.atom.of) visit_atoms(*term.atom.of, visit);
  }
}

void visit_atoms(const Instruction& instruction, const AtomVisitor& visit) {
  visit_atoms(instruction.index, visit);
  for (const Guard& guard : instruction.guards) visit_atoms(guard.index, visit);
}

Tiling make_tiling(const Kernel& kernel, int row_axis, int64_t row_run, int column_axis, int64_t column_run) {
  Tiling tiling{{}, row_axis, column_axis};
  for (const int64_t extent : kernel.extents) tiling.loops.push_back({extent, std::max<int64_t>(extent, 1), 1});
  tiling.loops.resize(kernel.extents.size() + 2);
  Loop& columns = tiling.loops[column_axis];
  Loop& rows = tiling.loops[row_axis];
  columns.run = column_run;
  rows.run = row_run;
  columns.tile = std::min(column_run, kTileElements);
  rows.tile = std::min(row_run, kTileElements / columns.tile);
  return tiling;
}

// Whether some access runs across the tile's rows, which a tile of one long row would serve a cache line at a time.
bool transposes(const Kernel& kernel, const AxisSteps& rows, const AxisSteps& columns) {
  return std::ranges::any_of(kernel.body, [&](const Instruction& access) {
    return rows.stride(access.index) == 1 && columns.stride(access.index).value_or(0) > 1;
  });
}

// Rough cycles for each point of the kernel. Only the order matters.
double cost_of(const Kernel& kernel, const Tiling& tiling, const AxisSteps& rows, const AxisSteps& columns) {
  const auto width = static_cast<double>(tiling.loops[tiling.column_axis].tile);
  const auto height = static_cast<double>(tiling.loops[tiling.row_axis].tile);
  double cost = static_cast<double>(kernel.body.size()) * (30 / (width * height) + 4 / width);
  for (const Instruction& instruction : kernel.body) {
    if (instruction.kind == Kind::reduce && tiling.column_axis >= kernel.parallel_axes) cost += 20 / width;
    if (instruction.kind != Kind::load && instruction.kind != Kind::store) continue;
    if (!columns.is_regular(instruction)) {
      cost += loads_by_columns(instruction, rows, columns) ? 1 + 9 / height : 10;
      continue;
    }
    if (!rows.is_regular(instruction)) cost += 40 / width;
    const int64_t stride = std::abs(*columns.stride(instruction.index));
    const double scattered = instruction.kind == Kind::store ? 6 : 3;  // Each element is in another cache line.
    if (stride > 1) cost += rows.stride(instruction.index) == 1 ? 0.5 : stride < 8 ? 1 : scattered;
  }
  return cost;
}

}  // namespace

std::vector<int> positions_of(const Instruction& instruction) {
  std::vector<int> positions;
  visit_atoms(instruction, [&](const Index::Atom& atom) {
    if (atom.kind == Index::Atom::Kind::position) positions.push_back(atom.id);
  });
  return positions;
}

AxisSteps::AxisSteps(const Kernel& kernel, int axis) : axis_(axis), varies_(kernel.body.size()) {
  if (axis >= std::ssize(kernel.extents)) return;
  varies_ = varies_along(kernel, axis);

  // Divisions spoil a stride only where they wrap, so runs between those points have one. Short runs do not pay.
  constexpr int64_t kShortestRun = 4;
  const int64_t extent = std::max<int64_t>(kernel.extents[axis], 1);
  int64_t common = 0;
  for (const Instruction& instruction : kernel.body) {
    visit_atoms(instruction, [&](const Index::Atom& atom) {
      if (atom.of && atom.of->depends_on(axis)) common = std::gcd(common, atom.divisor);
    });
  }
  const auto regular_count = [&](int64_t run) {
    run_ = run;
    return std::ranges::count_if(kernel.body, [&](const Instruction& access) { return is_regular(access); });
  };
  const bool runs_help = common >= kShortestRun && common < extent && regular_count(common) > regular_count(extent);
  run_ = runs_help ? common : extent;
}

std::optional<int64_t> AxisSteps::stride(const Index& index) const {
  bool follows_data = false;
  visit_atoms(index, [&](const Index::Atom& atom) {
    follows_data |= atom.kind == Index::Atom::Kind::position && varies_[atom.id];
  });
  if (follows_data) return std::nullopt;
  return index.depends_on(axis_) ? index.stride_along(axis_, run_) : 0;
}

bool AxisSteps::is_regular(const Instruction& access) const {
  return stride(access.index) &&
         std::ranges::all_of(access.guards, [&](const Guard& guard) { return stride(guard.index).has_value(); });
}

bool loads_by_columns(const Instruction& access, const AxisSteps& rows, const AxisSteps& columns) {
  return access.kind == Kind::load && (access.dtype == DType::f32 || access.dtype == DType::i32) &&
         access.guards.empty() && !columns.is_regular(access) && rows.is_regular(access);
}

Tiling tiling_along(const Kernel& kernel, int row_axis, int column_axis) {
  return make_tiling(kernel, row_axis, AxisSteps(kernel, row_axis).run(), column_axis,
                     AxisSteps(kernel, column_axis).run());
}

Tiling choose_tiling(const Kernel& kernel) {
  const int rank = static_cast<int>(kernel.extents.size());
  std::vector<AxisSteps> steps;
  for (int axis = 0; axis < rank + 2; ++axis) steps.emplace_back(kernel, axis);

  Tiling best = make_tiling(kernel, rank, 1, rank + 1, 1);
  double least = std::numeric_limits<double>::infinity();
  for (int column = rank - 1; column >= 0; --column) {
    for (int row = rank; row >= 0; --row) {
      if (row == column || kernel.extents[column] < 2 || (row < rank && kernel.extents[row] < 2)) continue;
      Tiling tiling = make_tiling(kernel, row, steps[row].run(), column, steps[column].run());
      const bool shares_addresses = std::ranges::any_of(
          kernel.body, [&](const Instruction& access) { return loads_by_columns(access, steps[row], steps[column]); });
      if (shares_addresses || transposes(kernel, steps[row], steps[column])) {
        Loop& rows = tiling.loops[row];
        rows.tile = std::max(rows.tile, std::min<int64_t>(rows.run, shares_addresses ? 32 : 16));
        tiling.loops[column].tile = std::min(tiling.loops[column].tile, kTileElements / rows.tile);
      }
      // Later axes lie closer in memory, so they win all but clear differences.
      const double cost = cost_of(kernel, tiling, steps[row], steps[column]);
      if (cost < least - 0.02) {
        least = cost;
        best = std::move(tiling);
      }
    }
  }
  return best;
}

}  // namespace cutaway::cpu
