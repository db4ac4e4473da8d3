#include "analysis/overwriting.h"

#include <filesystem>

#include "analysis/open_report.h"
#include "base/codes.h"

namespace cutaway {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> external_files_of(const std::string& path) {
  try {
    if (kind_of_file(path) == FileKind::model) return Model::load(path).facts().external_files;
  } catch (const Error& error) {
    if (error.blame() != Blame::input) throw;  // What is wrong with the file is for the command to say.
  }
  return {};
}

}  // namespace

void refuse_overwriting(std::string_view option, const std::string& output, const std::string& input,
                        InPlace in_place) {
  std::error_code ignored;
  if (!fs::is_regular_file(output, ignored) || !fs::is_regular_file(input, ignored)) return;
  if (fs::equivalent(input, output, ignored)) {
    if (in_place == InPlace::allow) return;
    throw Error(codes::usage, "{} would overwrite `{}`", option, input).help("give it another path");
  }
  for (const std::string& location : external_files_of(input)) {
    if (!fs::equivalent(fs::path(input).parent_path() / location, output, ignored)) continue;
    throw Error(codes::usage, "{} would overwrite `{}`, which holds the weights of `{}`", option, output, input)
        .help("give it another path");
  }
}

}  // namespace cutaway
