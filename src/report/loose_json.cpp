#include "report/loose_json.h"

#include <algorithm>
#include <cctype>

#include "base/codes.h"
#include "report/scan.h"

namespace cutaway::report {
namespace {

constexpr size_t kDeepest = 100;

Text past_spaces(Text text) { return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size())); }

// What comes along when JSON is pasted from a forum: a Markdown fence, or lines of comment.
Text past_preamble(Text text) {
  while (text = past_spaces(text), text.starts_with("```") || text.starts_with("//") || text.starts_with("#"))
    text = after(text, "\n");
  return text;
}

// A bare quote inside a name is seldom followed by what follows a string.
bool ends_string(Text rest) {
  rest = past_spaces(rest);
  if (rest.empty() || contains(":}]", rest.substr(0, 1))) return true;
  if (!skip(rest, ",")) return false;
  rest = past_spaces(rest);
  return rest.empty() || contains("\"{[]}-0123456789", rest.substr(0, 1));
}

bool is_escape(Text rest) {
  if (skip(rest, "u")) {
    return rest.size() >= 4 && std::ranges::all_of(rest.substr(0, 4), [](unsigned char c) { return std::isxdigit(c); });
  }
  return !rest.empty() && contains("\"\\/bfnrt", rest.substr(0, 1));
}

class Mender {
 public:
  explicit Mender(Text text) : text_(past_preamble(text)) {}

  bool is_whole() const { return closers_.empty(); }

  std::string mend() {
    do {
      const char c = text_.front();
      if (c == '"') {
        if (copy_string()) note_value_end();
      } else if (std::isalnum(static_cast<unsigned char>(c)) || c == '-') {
        copy_word();
      } else {
        copy_punctuation(c);
      }
    } while (!text_.empty() && !closers_.empty() && closers_.size() < kDeepest);
    return is_whole() ? mended_ : mended_.substr(0, whole_length_) + whole_closers_;
  }

 private:
  // Records are the items of the outermost list, which may be a member of the outermost object.
  void note_value_end() {
    if (closers_ != "]" && closers_ != "}]" && (closers_ != "}" || !mended_.ends_with(']'))) return;
    whole_length_ = mended_.size();
    whole_closers_.assign(closers_.rbegin(), closers_.rend());
  }

  bool copy_string() {
    mended_ += '"';
    for (text_.remove_prefix(1); !text_.empty();) {
      const char c = text_.front();
      text_.remove_prefix(1);
      if (c == '"' && ends_string(text_)) {
        mended_ += c;
        return true;
      }
      if (c == '\\' && is_escape(text_)) {
        (mended_ += c) += text_.front();
        text_.remove_prefix(1);
      } else if (c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ') {
        mended_ += formatted("\\u{:04x}", int{c});
      } else {
        mended_ += c;
      }
    }
    return false;
  }

  void copy_word() {
    const Text word = text_.substr(0, text_.find_first_of(",]} \t\n"));
    text_.remove_prefix(word.size());
    mended_ += whole_number(word) || word == "true" || word == "false" ? word : "null";
  }

  void copy_punctuation(char c) {
    text_.remove_prefix(1);
    const Text next = c == ',' ? past_spaces(text_) : "";
    if (next.starts_with(']') || next.starts_with('}')) return;  // Left behind when the last record was deleted.
    mended_ += c;
    if (c == '[' || c == '{') closers_ += c == '[' ? ']' : '}';
    if ((c == ']' || c == '}') && !closers_.empty()) {
      closers_.pop_back();
      note_value_end();
    }
  }

  Text text_;
  std::string mended_;
  std::string closers_;
  size_t whole_length_ = 0;
  std::string whole_closers_;
};

}  // namespace

bool looks_like_json(Text head) {
  head = past_preamble(head);
  if (skip(head, "{")) return past_spaces(head).starts_with('"');
  return skip(head, "[") && (past_spaces(head).starts_with('{') || trimmed(head) == "]");
}

LooseJson parse_loosely(Text text, const std::string& name) {
  try {
    return {Json::parse(text, name)};
  } catch (const Error&) {
    if (past_preamble(text).empty()) throw;
  }
  Mender mender(text);
  const std::string mended = mender.mend();
  if (mended.empty()) {
    throw Error(codes::damaged_file, "`{}` is JSON that is cut short before its first record ends", name)
        .help("copy or export the file again");
  }
  return {Json::parse(mended, name), !mender.is_whole()};
}

std::optional<double> loose_number(const Json& json) {
  return json.kind() == Json::Kind::string ? whole_number(*json.string()) : json.number();
}

std::optional<int64_t> loose_integer(const Json& json) {
  return json.kind() == Json::Kind::string ? whole_integer(*json.string()) : json.integer();
}

}  // namespace cutaway::report
