#include "base/render.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/controls.h"

namespace cutaway {
namespace {

constexpr std::string_view kBold = "1";
constexpr std::string_view kMargin = "1;34";

size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

class Renderer {
 public:
  explicit Renderer(const RenderOptions& options) : options_(options) {}

  std::string render(const Diagnostic& diagnostic) const {
    const std::string_view colour = std::array{"1;31", "1;33", "1;36"}.at(static_cast<int>(diagnostic.severity));
    std::string text = paint(colour, formatted("{}[{}]", diagnostic.severity, diagnostic.code.name));
    text += paint(kBold, ": " + diagnostic.message) + '\n';
    if (diagnostic.node) text += place(*diagnostic.node);
    text += operands(diagnostic.labels);
    for (const std::string& note : diagnostic.notes) text += remark("note", note);
    for (const std::string& help : diagnostic.help) text += remark("help", help);
    return text;
  }

 private:
  std::string paint(std::string_view style, std::string_view text) const {
    return options_.colour ? formatted("\x1b[{}m{}\x1b[0m", style, without_controls(text)) : without_controls(text);
  }

  std::string place(const SourceNode& node) const {
    const std::string file = options_.file.empty() ? "" : options_.file + ", ";
    // A log may tell no more of a node than its name.
    const std::string details = node.op_type.empty() ? "" : formatted(" ({}, number {})", node.op_type, node.index);
    std::string text = formatted(" {}node `{}`{}\n", file, node.name, details);
    if (!node.location.empty()) text += formatted("      from {}\n", node.location);
    return paint(kMargin, "  -->") + without_controls(text);
  }

  // One operand a line, since exporters' names are too long to stand side by side.
  std::string operands(const std::vector<Label>& labels) const {
    std::vector<TableRow> rows;
    for (const Label& label : labels) {
      const std::string name = label.tensor.empty() ? formatted("operand {}", label.operand) : label.tensor;
      rows.push_back({name, label.type, label.message.empty() ? "" : "<- " + label.message});
    }
    return render_table(rows, "", paint(kMargin, "   |") + ' ');
  }

  std::string remark(std::string_view kind, const std::string& message) const {
    std::string text = paint(kMargin, "   =") + ' ' + paint(kBold, kind) + ": ";
    for (const char letter : without_controls(message)) {
      text += letter;
      if (letter == '\n') text.append(kind.size() + 7, ' ');
    }
    return text + '\n';
  }

  const RenderOptions& options_;
};

// What is said of many nodes in the same words, as of each layer of a transformer, is shown for the first of them.
Diagnostics without_repeats(const Diagnostics& diagnostics) {
  constexpr size_t kMostNamed = 4;
  Diagnostics shown;
  std::vector<std::vector<std::string>> others;
  std::unordered_map<std::string, size_t> places;
  for (const Diagnostic& each : diagnostics) {
    const std::string words =
        formatted("{} {} {} {}", each.code.name, each.message, joined(each.notes, " "), joined(each.help, " "));
    const size_t place = each.node ? places.try_emplace(words, shown.size()).first->second : shown.size();
    if (place < shown.size()) {
      others[place].push_back('`' + each.node->name + '`');
    } else {
      shown.push_back(each);
      others.emplace_back();
    }
  }
  for (size_t place = 0; place < shown.size(); ++place) {
    std::vector<std::string>& names = others[place];
    if (names.empty()) continue;
    const std::string count = counted(std::ssize(names), "more node");
    if (names.size() > kMostNamed) {
      names.resize(kMostNamed);
      names.back() = "... (--json lists all)";
    }
    shown[place].notes.push_back(formatted("the same goes for {}: {}", count, joined(names, ", ")));
  }
  return shown;
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json label_json(const Label& label) {
  return Json::object({{"operand", label.operand < 0 ? Json() : Json(label.operand)},
                       {"tensor", text_or_null(label.tensor)},
                       {"type", text_or_null(label.type)},
                       {"message", label.message}});
}

}  // namespace

std::string render(const Diagnostics& diagnostics, const RenderOptions& options) {
  std::string text;
  for (const Diagnostic& diagnostic : without_repeats(diagnostics)) {
    if (!text.empty()) text += '\n';
    text += Renderer(options).render(diagnostic);
  }
  return text;
}

Json to_json(const Diagnostic& diagnostic) {
  const std::optional<SourceNode>& node = diagnostic.node;
  return Json::object({{"severity", to_string(diagnostic.severity)},
                       {"code", diagnostic.code.name},
                       {"message", diagnostic.message},
                       {"node", node ? Json(node->name) : Json()},
                       {"op_type", node ? Json(node->op_type) : Json()},
                       {"node_index", node ? Json(node->index) : Json()},
                       {"location", node ? text_or_null(node->location) : Json()},
                       {"labels", Json::array(diagnostic.labels, label_json)},
                       {"notes", diagnostic.notes},
                       {"origins", diagnostic.origins},
                       {"help", diagnostic.help}});
}

std::string render_table(const std::vector<TableRow>& rows, std::string_view alignment, std::string_view indent) {
  std::vector<size_t> widths;
  for (const TableRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(without_controls(row[column])));
    }
  }
  std::string text;
  for (const TableRow& row : rows) {
    std::string line(indent);
    for (size_t column = 0; column < row.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string cell = without_controls(row[column]);
      const std::string padding(widths[column] - width_of(cell), ' ');
      line += (column < alignment.size() && alignment[column] == 'r' ? padding + cell : cell + padding) + "  ";
    }
    text += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string counted(int64_t count, std::string_view noun) {
  return formatted("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string readable_bytes(size_t bytes) {
  if (bytes < 1024) return counted(static_cast<int64_t>(bytes), "byte");
  auto size = static_cast<double>(bytes) / 1024;
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    if (size < 1024) return formatted("{:.1f} {}", size, unit);
    size /= 1024;
  }
  return formatted("{:.1f} TiB", size);
}

std::string readable_milliseconds(double milliseconds) {
  if (milliseconds < 1) return formatted("{:.1f} us", milliseconds * 1000);
  return milliseconds < 1000 ? formatted("{:.2f} ms", milliseconds) : formatted("{:.2f} s", milliseconds / 1000);
}

}  // namespace cutaway
