#include "report/csv.h"

#include "base/text.h"
#include "report/scan.h"

namespace cutaway::report {
namespace {

std::string quoted(const std::string& cell) {
  std::string text;
  // Where the list separator is a semicolon or a tab, a spreadsheet begins a cell after each.
  bool is_at_start = !whole_number(cell);
  for (const char letter : cell) {
    if (is_at_start && contains("=+-@", {&letter, 1})) text += '\'';
    is_at_start = contains(";\t\r\n", {&letter, 1}) || (is_at_start && (letter == ' ' || letter == '"'));
    text.append(letter == '"' ? 2 : 1, letter);
  }
  return cell.find_first_of("\",\r\n") == std::string::npos ? text : '"' + text + '"';
}

}  // namespace

std::string csv_line(const std::vector<std::string>& cells) {
  std::vector<std::string> texts;
  for (const std::string& cell : cells) texts.push_back(quoted(cell));
  return joined(texts, ",") + "\n";
}

}  // namespace cutaway::report
