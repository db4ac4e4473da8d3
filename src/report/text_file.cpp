#include "report/text_file.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/codes.h"
#include "base/unicode.h"
#include "report/scan.h"

namespace cutaway::report {
namespace {

constexpr size_t kPieceBytes = size_t{1} << 20;
constexpr size_t kLongestLine = size_t{64} << 20;
constexpr char32_t kReplacement = 0xfffd;

[[noreturn]] void throw_unreadable(const std::string& path) {
  throw Error(codes::cannot_read, "cannot read `{}`: {}", path, std::generic_category().message(errno))
      .help("check that the path names a file that you may read");
}

// Of the well-formed sequence that the text begins with, or 0.
size_t utf8_length(Text text) {
  const auto first = static_cast<unsigned char>(text[0]);
  const size_t length = first < 0xc2 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : first < 0xf5 ? 4 : 0;
  if (length == 0 || length > text.size()) return 0;
  char32_t code = first & 0x7f >> length;
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  const bool is_shortest = length == 2 || code >= (length == 3 ? 0x800 : 0x10000);
  return is_shortest && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

size_t colour_code_length(Text text) {
  if (!text.starts_with("\x1b[")) return 1;
  return std::min(text.find_first_not_of("0123456789;?", 2), text.size() - 1) + 1;
}

void clean(Text line, std::string& result) {
  result.clear();
  while (!line.empty()) {
    size_t length = 1;
    if (line[0] == '\x1b') {
      length = colour_code_length(line);
    } else if ((line[0] & 0x80) == 0) {
      if (line[0] != '\0') result += line[0];
    } else if (const size_t valid = utf8_length(line)) {
      length = valid;
      if (!line.starts_with("\xef\xbb\xbf")) result += line.substr(0, length);
    } else {
      append_utf8(result, from_windows_1252(line[0]));
    }
    line.remove_prefix(length);
  }
}

}  // namespace

TextFile::TextFile(const std::string& path) : path_(path), file_(std::fopen(path.c_str(), "rbe"), std::fclose) {
  if (!file_) throw_unreadable(path);
  head_ = read_piece();
  const auto is_ascii_at = [&](size_t parity) {
    for (size_t at = 0; at < 16; ++at) {
      if (at >= head_.size() || (head_[at] != '\0') != (at % 2 == parity)) return false;
    }
    return true;
  };
  if (head_.starts_with("\xff\xfe") || is_ascii_at(0)) encoding_ = Encoding::utf16_little;
  if (head_.starts_with("\xfe\xff") || is_ascii_at(1)) encoding_ = Encoding::utf16_big;
  decode(head_);
  if (text_.starts_with("\xef\xbb\xbf")) position_ = 3;
}

std::string TextFile::read_piece() {
  std::string piece(kPieceBytes, '\0');
  piece.resize(std::fread(piece.data(), 1, piece.size(), file_.get()));
  if (std::ferror(file_.get()) != 0) throw_unreadable(path_);
  return piece;
}

void TextFile::decode(Text piece) {
  if (encoding_ == Encoding::utf8) {
    text_ += piece;
    return;
  }
  const size_t high = encoding_ == Encoding::utf16_little ? 1 : 0;
  for (size_t at = 0; at + 1 < piece.size(); at += 2) {
    const char32_t unit =
        static_cast<unsigned char>(piece[at + high]) << 8 | static_cast<unsigned char>(piece[at + 1 - high]);
    const char32_t earlier = std::exchange(high_surrogate_, unit >> 10 == 0x36 ? unit : 0);
    if (high_surrogate_ != 0) continue;
    const bool is_low_surrogate = unit >> 10 == 0x37;
    append_utf8(text_, !is_low_surrogate ? unit
                       : earlier == 0    ? kReplacement
                                         : 0x10000 + ((earlier & 0x3ff) << 10 | (unit & 0x3ff)));
  }
}

Text TextFile::peek() const { return Text(text_).substr(position_, 4096); }

std::optional<Text> TextFile::next_line() {
  size_t end = position_;
  bool is_plain = true;
  while (true) {
    // One pass finds the line's end and sees whether it needs cleaning, as few lines do.
    for (const char* text = text_.c_str();; ++end) {
      while (static_cast<signed char>(text[end]) >= ' ') ++end;
      if (end == text_.size() || text[end] == '\n' || text[end] == '\r') break;
      is_plain = false;
    }
    if (end + 1 < text_.size() || end - position_ > kLongestLine) break;
    const std::string piece = std::feof(file_.get()) != 0 ? "" : read_piece();
    if (piece.empty()) break;
    text_.erase(0, position_);
    end -= std::exchange(position_, 0);
    decode(piece);
  }
  if (position_ == text_.size()) return std::nullopt;

  const Text line = Text(text_).substr(position_, end - position_);
  position_ = std::min(end + (Text(text_).substr(end).starts_with("\r\n") ? 2 : 1), text_.size());
  if (is_plain) return line;
  clean(line, cleaned_);
  return cleaned_;
}

Bytes TextFile::whole() {
  if (std::ftell(file_.get()) >= 0) return read_file(path_);
  std::string bytes = head_;  // A pipe cannot be read again.
  while (std::feof(file_.get()) == 0) bytes += read_piece();
  return Bytes::copy_of(bytes);
}

std::string TextFile::rest() {
  std::string text;
  while (const std::optional<Text> line = next_line()) (text += *line) += '\n';
  return text;
}

}  // namespace cutaway::report
