#include "io/labels.h"

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "base/codes.h"
#include "base/json.h"
#include "base/unicode.h"

namespace cutaway {
namespace {

using Labels = std::vector<std::string>;

bool is_utf8(std::string_view bytes) {
  int continuations = 0;
  for (const char byte : bytes) {
    const int leading_ones = std::countl_one(static_cast<uint8_t>(byte));
    if ((leading_ones == 1) != (continuations > 0) || leading_ones > 4) return false;
    continuations = continuations > 0 ? continuations - 1 : std::max(leading_ones - 1, 0);
  }
  return continuations == 0;
}

// `bytes` starts with a byte order mark.
std::string from_utf16(std::string_view bytes) {
  const size_t high = bytes.starts_with('\xff') ? 1 : 0;
  const auto unit_at = [&](size_t at) -> uint32_t {
    return static_cast<uint8_t>(bytes[at + high]) << 8 | static_cast<uint8_t>(bytes[at + 1 - high]);
  };
  std::string text;
  for (size_t at = 2; at + 2 <= bytes.size(); at += 2) {
    uint32_t code = unit_at(at);
    if (code >> 10 == 0xd800 >> 10 && at + 4 <= bytes.size()) {  // The first of a surrogate pair.
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit_at(at) & 0x3ff));
    }
    append_utf8(text, code);
  }
  return text;
}

std::string as_utf8(std::string_view bytes) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) return from_utf16(bytes);
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  if (is_utf8(bytes)) return std::string(bytes);
  std::string text;
  for (const char byte : bytes) append_utf8(text, from_windows_1252(byte));
  return text;
}

Labels trimmed_lines(std::string_view text) {
  Labels lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    std::string line(text.substr(0, end));
    line.erase(line.find_last_not_of(" \t") + 1).erase(0, line.find_first_not_of(" \t"));
    lines.push_back(line);
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  return lines;
}

bool looks_like_json(std::string_view text) {
  return text.find("{\"") != std::string_view::npos || text.find("\": ") != std::string_view::npos ||
         text.find("\",") != std::string_view::npos;
}

Labels from_json(const nlohmann::json& root, const std::string& name) {
  const nlohmann::json& table = root.contains("id2label") ? root["id2label"] : root;
  Labels labels;
  for (size_t index = 0; index < table.size(); ++index) {
    nlohmann::json entry;
    if (table.is_array()) entry = table[index];
    if (table.is_object()) entry = table.value(std::to_string(index), nlohmann::json());
    // Keras gives each class as ["n01440764", "tench"].
    const nlohmann::json& label = entry.is_array() && !entry.empty() ? entry.back() : entry;
    if (!label.is_string()) {
      throw Error(codes::wrong_file_kind, "`{}` is JSON, but has no name for class {}", name, index)
          .help("give a list of names, or an object whose keys are the classes' numbers from 0");
    }
    labels.push_back(label);
  }
  return labels;
}

}  // namespace

Labels parse_labels(const Bytes& content, const std::string& name, int64_t count) {
  const std::string text = as_utf8(content.view());
  if (text.find('\0') != std::string::npos) {
    throw Error(codes::wrong_file_kind, "`{}` is not a text file", name)
        .help("give a UTF-8 file with the name of one class on each line");
  }
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  Labels labels = json.is_structured() ? from_json(json, name) : trimmed_lines(text);
  // A blank line may stand for a class with no name, so blank lines go only while there are too many.
  while (std::ssize(labels) > count && labels.back().empty()) labels.pop_back();
  if (std::ssize(labels) > count) std::erase(labels, "");
  if (std::ssize(labels) == count) return labels;
  if (json.is_discarded() && looks_like_json(text)) Json::parse(text, name);  // Throws, and says where it is wrong.
  throw Error(codes::input_shape, "`{}` names {} classes, but the model scores {}", name, labels.size(), count)
      .help(std::abs(std::ssize(labels) - count) == 1
                ? "look for a heading, or for a first class, `background`, that only one of them has"
                : "give the labels that the model was trained with, one on each line");
}

}  // namespace cutaway
