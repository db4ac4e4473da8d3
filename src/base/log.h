#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace cutaway {

// Receives the running commentary that `-v` shows. Calls come one at a time. With no sink, logging costs nothing.
using LogSink = void (*)(const std::string& line);
void set_log_sink(LogSink sink);
bool is_logging();
void write_log(const std::string& line);

template <class... Args>
void log_detail(std::string_view pattern, const Args&... arguments) {
  if (is_logging()) write_log(formatted(pattern, arguments...));
}

// Wall-clock seconds since it was made.
class Stopwatch {
 public:
  Stopwatch() : start_(now()) {}
  double seconds() const { return now() - start_; }

 private:
  static double now();
  double start_;
};

}  // namespace cutaway
