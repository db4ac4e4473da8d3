#pragma once

#include <optional>

#include "analysis/debug/examination.h"
#include "analysis/debug/tensor_files.h"
#include "cli/summary.h"

// What `debug` shows.
namespace cutaway::cli {

// The tensors that --watch asks for: a line of statistics for each, and files with --save.
class WatchedTensors {
 public:
  explicit WatchedTensors(const std::string& save_path);  // It may be empty.

  void add(const DebugTensor& tensor, std::string_view look);
  std::string finish(Summary& summary);  // Returns the table.

 private:
  std::optional<debug::TensorSaver> saver_;
  std::vector<TableRow> rows_;
  Json list_ = Json::array();
};

// Adds the verdict, and returns a table of the tensors that err most on their own.
std::string add_examination(Summary& summary, const debug::Examination& examination);

std::string error_text(double error);  // "0.12%"

}  // namespace cutaway::cli
