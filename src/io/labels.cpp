#include "io/labels.h"

#include <iconv.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/codes.h"

namespace cutaway {
namespace {

using Labels = std::vector<std::string>;

std::optional<std::string> to_utf8(std::string text, const char* encoding) {
  std::string result(text.size() * 2, '\0');
  char* from = text.data();
  char* to = result.data();
  size_t unread = text.size();
  size_t room = result.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0) return std::nullopt;
  return result.substr(0, result.size() - room);
}

std::string decoded(std::string_view bytes, const std::string& name) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const bool is_utf16 = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  std::optional<std::string> text = to_utf8(std::string(bytes), is_utf16 ? "UTF-16" : "UTF-8");
  if (!text && !is_utf16) text = to_utf8(std::string(bytes), "ISO-8859-1");
  if (!text || text->find('\0') != std::string::npos) {
    throw Error(codes::wrong_file_kind, "`{}` is not a text file", name)
        .help("give a UTF-8 file with the name of one class on each line");
  }
  return *text;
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
  const std::string text = decoded(content.view(), name);
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  Labels labels = json.is_structured() ? from_json(json, name) : trimmed_lines(text);
  // A blank line may stand for a class with no name, so blank lines go only while there are too many.
  while (std::ssize(labels) > count && labels.back().empty()) labels.pop_back();
  if (std::ssize(labels) > count) std::erase(labels, "");
  if (std::ssize(labels) == count) return labels;
  throw Error(codes::input_shape, "`{}` names {} classes, but the model scores {}", name, labels.size(), count)
      .help(std::abs(std::ssize(labels) - count) == 1
                ? "look for a heading, or for a first class, `background`, that only one of them has"
                : "give the labels that the model was trained with, one on each line");
}

}  // namespace cutaway
