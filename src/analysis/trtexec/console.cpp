#include "analysis/trtexec/console.h"

#include <array>
#include <cstdio>
#include <ctime>

#include "base/controls.h"

namespace cutaway::trtexec {

void print_at(char level, std::string_view text) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%m/%d/%Y-%H:%M:%S", localtime_r(&now, &local));
  if (text.ends_with('\n')) text.remove_suffix(1);
  std::FILE* stream = level == 'I' || level == 'V' ? stdout : stderr;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size());
    std::fputs(
        formatted("[{}] [{}] {}\n", stamp.data(), level, without_controls(text.substr(start, end - start))).c_str(),
        stream);
    start = end + 1;
  }
  std::fflush(stream);
}

std::string dimensions(const Ints& shape) { return joined(shape, "x"); }

}  // namespace cutaway::trtexec
