#include "cli/terminal.h"

#include <unistd.h>

#include <indicators/progress_bar.hpp>
#include <iostream>
#include <mutex>

#include "base/environment.h"
#include "base/log.h"

namespace cutaway::cli {
namespace {

const Stopwatch since_start;
std::mutex error_stream_mutex;  // Logs and progress come from different threads.
bool bar_is_shown = false;

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0 && environment("TERM") != "dumb"; }

void erase_bar() {
  if (std::exchange(bar_is_shown, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace

bool takes_colour(std::FILE* stream) { return is_terminal(stream) && environment("NO_COLOR").empty(); }

void show_progress(const Progress& progress) {
  namespace option = indicators::option;
  if (!is_terminal(stderr)) return;
  const std::scoped_lock lock(error_stream_mutex);
  std::ostringstream line;
  indicators::ProgressBar bar(
      option::Stream{line}, option::BarWidth{30}, option::PrefixText{formatted("{:>12} ", progress.phase)},
      option::PostfixText{progress.total > 0 ? formatted("{}/{}", progress.done, progress.total) : ""},
      option::MaxProgress{std::max(progress.total, 1)});
  bar.set_progress(progress.total > 0 ? progress.done : 0);
  // The library pads its line to the width of standard output, and ends it when the bar is full.
  std::string text = line.str();
  text.erase(text.find_last_not_of(" \r\n") + 1);
  std::fputs(("\r" + text + "\x1b[K").c_str(), stderr);
  bar_is_shown = true;
}

void erase_progress() {
  const std::scoped_lock lock(error_stream_mutex);
  erase_bar();
}

void print_log_line(const std::string& line) {
  const std::scoped_lock lock(error_stream_mutex);
  erase_bar();
  std::fputs(formatted("[{:7.3f}] {}\n", since_start.seconds(), line).c_str(), stderr);
}

}  // namespace cutaway::cli
