#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/diagnostic.h"
#include "base/json.h"
#include "engine/options.h"

// Benchmarks of models by shapes by precisions, gathered in one table.
namespace cutaway {

struct SweepCell {
  std::string model;
  std::string shapes;
  std::string precision;
  std::vector<std::string> options;  // All of `cutaway bench`'s words but the model.
};

// Receives a cell's position and the JSON of its `cutaway bench`, which a runner makes up where there is none.
using CellListener = std::function<void(size_t index, const Json& report)>;

// Both measure each cell in a process of its own, so that a crash costs only that cell. `tick` is called several
// times a second, and may throw to stop them.
void run_cells_here(const std::vector<SweepCell>& cells, double timeout, const CellListener& on_done,
                    const std::function<void()>& tick);
void run_cells_on_ray(const std::vector<SweepCell>& cells, double timeout, const CellListener& on_done,
                      const std::function<void()>& tick, const std::string& address);

struct SweepRequest {
  std::vector<SweepCell> cells;
  std::string table;  // Rewritten after each cell. Cells that it already has a time for are not measured again.
  std::string ray_address;
  double timeout = 0;  // For each cell.
  std::function<void(const Progress&)> progress;
};

// Returns a row for each cell. Rows of other sweeps stay in the file.
std::vector<Json> sweep(const SweepRequest& request);

std::string sweep_csv(const std::vector<Json>& rows);
std::string error_of(const Json& row);  // Its first, on one line. Empty if it has none.

}  // namespace cutaway
