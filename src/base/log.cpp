#include "base/log.h"

#include <atomic>
#include <chrono>
#include <mutex>

namespace cutaway {
namespace {

std::atomic<LogSink> current_sink = nullptr;

}  // namespace

void set_log_sink(LogSink sink) { current_sink = sink; }

bool is_logging() { return current_sink != nullptr; }

void write_log(const std::string& line) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (const LogSink sink = current_sink) sink(line);
}

double Stopwatch::now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace cutaway
