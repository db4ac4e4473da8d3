#include "onnx/external_files.h"

#include <algorithm>
#include <filesystem>

#include "base/diagnostic.h"

namespace cutaway {
namespace {

namespace fs = std::filesystem;

bool is_below(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

bool is_plain_name(const std::string& location) {
  return !location.empty() && !location.starts_with('/') && location.find('\0') == std::string::npos &&
         ("/" + location + "/").find("/../") == std::string::npos;
}

ExternalFile read_external(const std::string& path) {
  try {
    return {read_file(path)};
  } catch (const Error& error) {
    if (error.blame() != Blame::input) throw;
    return {.fault = error.what()};
  }
}

}  // namespace

void open_external_files(ModelSource& source, const std::string& path) {
  std::error_code failure;
  const std::string beside = path.substr(0, path.rfind('/') + 1);
  const fs::path folder = fs::canonical(beside + ".", failure);
  const fs::path real_folder = fs::canonical(path, failure).parent_path();
  std::map<fs::path, ExternalFile> opened;  // One file may go by many names.
  const auto open = [&](const std::string& location) -> ExternalFile {
    if (!is_plain_name(location)) return {.fault = "external data must lie in the model's folder, or below it"};
    const fs::path file = fs::canonical(beside + location, failure);
    if (failure) return {.fault = formatted("cannot read `{}`: {}", beside + location, failure.message())};
    if (!is_below(file, folder) && !is_below(file, real_folder)) {
      return {.fault =
                  formatted("external data must lie in the model's folder, but a link leads to `{}`", file.string())};
    }
    if (!fs::is_regular_file(file, failure))
      return {.fault = formatted("`{}` is not a regular file", beside + location)};
    if (!opened.contains(file)) opened[file] = read_external(file);
    return opened[file];
  };
  for (auto& [location, file] : source.external_files) file = open(location);
}

}  // namespace cutaway
