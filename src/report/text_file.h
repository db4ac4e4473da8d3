#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"

namespace cutaway::report {

// Reads text as people save it: UTF-8 or UTF-16, with any line ends, colour codes, NULs and Windows-1252.
// What comes out is clean UTF-8. It holds only a piece of the file at a time, and reads a pipe as well.
class TextFile {
 public:
  explicit TextFile(const std::string& path);  // Throws cannot-read.

  const std::string& path() const { return path_; }
  std::string_view raw_head() const { return head_; }  // The first megabyte, as it is.
  std::string_view peek() const;                       // Some of the text ahead, not yet cleaned.

  std::optional<std::string_view> next_line();  // Valid until the next call.
  std::string rest();

  Bytes whole();  // As it is, for a file that turns out not to be text. Only before any line is read.

 private:
  enum class Encoding : uint8_t { utf8, utf16_little, utf16_big };

  std::string read_piece();
  void decode(std::string_view piece);

  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::string head_;
  Encoding encoding_ = Encoding::utf8;
  char32_t high_surrogate_ = 0;
  std::string text_;
  size_t position_ = 0;
  std::string cleaned_;
};

}  // namespace cutaway::report
