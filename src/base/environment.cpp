#include "base/environment.h"

#include <cstdlib>
#include <utility>

namespace cutaway {

std::string environment(const char* variable, std::string otherwise) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? value : std::move(otherwise);
}

std::string cache_folder() {
  return environment("CUTAWAY_CACHE_DIR", environment("XDG_CACHE_HOME", environment("HOME") + "/.cache") + "/cutaway");
}

std::string temporary_root(std::string otherwise) { return environment("TMPDIR", std::move(otherwise)); }

std::string python_program() { return environment("CUTAWAY_PYTHON", "python3"); }

std::string with_home(std::string path) {
  if (path.starts_with("~/")) path.replace(0, 1, environment("HOME", "~"));
  return path;
}

}  // namespace cutaway
