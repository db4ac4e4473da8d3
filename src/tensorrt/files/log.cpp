#include <algorithm>

#include "tensorrt/files/files.h"
#include "tensorrt/files/run_log.h"

namespace cutaway::tensorrt {
namespace {

using namespace report;

constexpr size_t kLongestComplaint = 16384;
constexpr size_t kMostRuns = 10000;

struct Line {
  char level = 0;
  Text text;
};

// "[04/24/2026-02:26:01] [E] [TRT] text". The tags come in either order, and a pasted line may lack the time.
Line without_prefix(Text whole) {
  Line line{0, whole};
  // Other programs put their own prefix first, and forums indent.
  if (!whole.starts_with('[')) {
    const size_t bracket = whole.substr(0, 80).find('[');
    if (bracket == Text::npos) return line;
    line.text.remove_prefix(bracket);
  }
  Text& text = line.text;
  const bool has_time = text.size() > 20 && text[3] == '/' && text[6] == '/' && text[20] == ']';
  if (has_time) text.remove_prefix(21);
  for (skip(text, " ");; skip(text, " ")) {
    if (skip(text, "[TRT]") || skip(text, "[TensorRT]")) {
      for (const Text word : {" ERROR:", " WARNING:", " INFO:", " VERBOSE:"}) {
        if (line.level == 0 && skip(text, word)) line.level = word[1];
      }
    } else if (line.level == 0 && text.size() >= 3 && text[0] == '[' && text[2] == ']' &&
               contains("VIWEF", text.substr(1, 1))) {
      line.level = text[1];
      text.remove_prefix(3);
    } else {
      return line.level != 0 ? line : Line{0, whole};
    }
  }
}

// Up to TensorRT 7 the parser printed these itself, with no prefix.
bool opens_complaint(Text line) {
  return (line.ends_with(':') && contains(line, " In function ")) || line.starts_with("In node ") ||
         line.starts_with("--- Begin node");
}

// The parser's errors run over several lines, of which only the first has a prefix.
class LogReader {
 public:
  void take(Text whole) {
    const Line line = without_prefix(whole);
    const size_t banner = line.level == 0 ? whole.find("&&&& ") : Text::npos;
    const bool begins_error = line.level == 0 && opens_complaint(whole);
    if (line.level == 0 && banner == Text::npos && !begins_error && continues_complaint(whole)) {
      if (complaint_.size() < kLongestComplaint) (complaint_ += '\n') += whole;
      return;
    }
    flush();
    if (banner != Text::npos) return take_banner(whole.substr(banner + 5));
    if (line.level == 'E' || line.level == 'F' || begins_error) {
      complaint_ = line.text;
      return;
    }
    if (line.text.starts_with("=== ")) {
      const bool starts_anew = line.text.starts_with("=== Model Options")
                                   ? run_.has_results() || run_.has_ended()
                                   : line.text.starts_with("=== Performance") && run_.has_results();
      if (starts_anew) begin_run();
    }
    run_.take(line.level, line.text);
  }

  std::optional<Report> finish() && {
    flush();
    if (!run_.is_recognised()) return std::nullopt;
    runs_.push_back(run_.summary());
    Report report = std::move(run_).finish();
    report.runs = std::move(runs_);
    return report;
  }

 private:
  bool continues_complaint(Text line) const {
    if (complaint_.empty()) return false;
    const Text first = before(complaint_, "\n");
    const bool is_node = contains(first, "Begin node") || contains(first, "input: \"") || contains(first, "output: \"");
    if (is_node) return !contains(line, "End node");
    // "[6] Invalid Node - NAME", and then the reason.
    const bool has_code = contains(complaint_, "\n[");
    return contains(first, "In function ") && !line.empty() &&
           (!has_code || (contains(complaint_, "Invalid Node - ") && std::ranges::count(complaint_, '\n') < 2));
  }

  void flush() {
    if (!complaint_.empty()) run_.take('E', std::exchange(complaint_, ""));
  }

  void take_banner(Text banner) {
    if (!contains(banner, "TensorRT") || banner.starts_with("TASK_")) return;
    if (run_.has_ended() || (banner.starts_with("RUNNING") && run_.has_settings())) begin_run();
    run_.take_banner(banner);
  }

  void begin_run() {
    if (runs_.size() < kMostRuns) runs_.push_back(run_.summary());
    run_ = {};
  }

  RunLog run_;
  std::vector<RunSummary> runs_;
  std::string complaint_;
};

// A line from a web page may have spaces that do not break, and more at its end. The result may lie in `copy`.
Text with_plain_spaces(Text line, std::string& copy) {
  constexpr Text kNoBreak = "\xc2\xa0";
  if (contains(line, kNoBreak)) {
    for (copy.clear(); !line.empty(); line = after(line, kNoBreak)) (copy += before(line, kNoBreak)) += ' ';
    line = copy;
  }
  return line.substr(0, line.find_last_not_of(" \t") + 1);
}

}  // namespace

std::optional<Report> read_log(TextFile& file) {
  LogReader reader;
  std::string copy;
  while (const std::optional<Text> line = file.next_line()) reader.take(with_plain_spaces(*line, copy));
  return std::move(reader).finish();
}

}  // namespace cutaway::tensorrt
