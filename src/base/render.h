#pragma once

#include <string>
#include <vector>

#include "base/diagnostic.h"
#include "base/json.h"

// Diagnostics and tables, for people and for scripts.
namespace cutaway {

struct RenderOptions {
  std::string file;  // The model that the nodes are in.
  bool colour = false;
};

// Each ends in a newline, and a blank line parts them. Those that differ only in their node are shown once.
std::string render(const Diagnostics& diagnostics, const RenderOptions& options = {});

Json to_json(const Diagnostic& diagnostic);

using TableRow = std::vector<std::string>;

// Lines of aligned columns. `alignment` has an `l` or an `r` for each column; those beyond its end are `l`.
std::string render_table(const std::vector<TableRow>& rows, std::string_view alignment = "",
                         std::string_view indent = "");

std::string counted(int64_t count, std::string_view noun);  // "1 layer", "3 layers"
std::string readable_bytes(size_t bytes);                   // "97.5 MiB"
std::string readable_milliseconds(double milliseconds);     // "12.3 us", "4.56 ms", "7.89 s"

}  // namespace cutaway
