#include "onnx/wire.h"

#include <cstdint>
#include <optional>

#include "base/text.h"

namespace cutaway {
namespace {

constexpr size_t kLargeBytes = 1024;  // Smaller messages are passed on unopened.
constexpr int kDeepest = 100;         // Protobuf's own limit.

// The messages on the way to a tensor. The numbers below are those of their fields in onnx.proto.
enum class Message : uint8_t { other, model, function, graph, node, attribute, tensor };

Message child_of(Message parent, uint64_t field) {
  if (parent == Message::model && field == 7) return Message::graph;
  if (parent == Message::model && field == 25) return Message::function;
  if (parent == Message::function && field == 7) return Message::node;
  if (parent == Message::graph && field == 1) return Message::node;
  if (parent == Message::graph && field == 5) return Message::tensor;
  if (parent == Message::node && field == 5) return Message::attribute;
  if (parent == Message::attribute && field == 5) return Message::tensor;
  if (parent == Message::attribute && field == 6) return Message::graph;
  return Message::other;
}

// float_data, raw_data and double_data, which are all plain little-endian arrays.
bool holds_elements(uint64_t field) { return field == 4 || field == 9 || field == 10; }

struct Field {
  uint64_t number;
  std::string_view whole;
  std::string_view payload;  // Empty unless it has a length.
};

void append_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

void append_field(std::string& out, uint64_t number, std::string_view payload) {
  append_varint(out, number << 3 | 2);
  append_varint(out, payload.size());
  out += payload;
}

class Cutter {
 public:
  explicit Cutter(std::string_view file) : file_(file) {}

  Skeleton run() {
    result_.message = cut(file_, Message::model, 0);
    return std::move(result_);
  }

  bool goes_too_deep(std::string_view rest, Message message, int depth) {
    if (depth > 3 * (kDeepestSubgraph + 1)) return true;
    while (const std::optional<Field> field = take_field(rest, depth)) {
      const Message child = child_of(message, field->number);
      if (child != Message::other && goes_too_deep(field->payload, child, depth + 1)) return true;
    }
    return false;
  }

 private:
  std::nullopt_t fail(int depth, uint64_t missing_bytes) {
    if (result_.state != Skeleton::State::whole) return std::nullopt;
    result_.state = depth == 0 && missing_bytes > 0 ? Skeleton::State::cut_short : Skeleton::State::malformed;
    result_.missing_bytes = missing_bytes;
    return std::nullopt;
  }

  std::optional<uint64_t> take_varint(std::string_view& rest, int depth) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      if (rest.empty()) return fail(depth, 1);
      const auto byte = static_cast<uint8_t>(rest.front());
      rest.remove_prefix(1);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    return fail(depth, 0);
  }

  std::optional<Field> take_field(std::string_view& rest, int depth) {
    if (rest.empty()) return {};
    const char* start = rest.data();
    const std::optional<uint64_t> tag = take_varint(rest, depth);
    if (!tag) return {};
    const uint64_t form = *tag & 7;
    if (*tag >> 3 == 0 || (form > 2 && form != 5)) return fail(depth, 0);
    const std::optional<uint64_t> value = form == 0 || form == 2 ? take_varint(rest, depth) : form == 1 ? 8 : 4;
    if (!value) return {};
    const uint64_t length = form == 0 ? 0 : *value;
    if (length > rest.size()) return fail(depth, length - rest.size());
    const std::string_view payload = form == 2 ? rest.substr(0, length) : std::string_view();
    rest.remove_prefix(length);
    return Field{*tag >> 3, {start, rest.data()}, payload};
  }

  std::string cut_tensor(std::string_view tensor, int depth) {
    std::string out;
    std::optional<std::string_view> elements;
    for (std::string_view rest = tensor; const std::optional<Field> field = take_field(rest, depth);) {
      if (!holds_elements(field->number)) {
        out += field->whole;
      } else if (elements || field->payload.size() < kLargeBytes) {
        return std::string(tensor);  // They are few, or in pieces.
      } else {
        elements = field->payload;
      }
    }
    if (!elements) return out;
    std::string entry;
    append_field(entry, 1, kInPlaceKey);
    append_field(entry, 2, formatted("{} {}", elements->data() - file_.data(), elements->size()));
    append_field(out, 13, entry);
    return out;
  }

  std::string cut(std::string_view rest, Message message, int depth) {
    if (message == Message::tensor) return cut_tensor(rest, depth);
    std::string out;
    while (const std::optional<Field> field = take_field(rest, depth)) {
      const Message child = child_of(message, field->number);
      if (child == Message::other || field->payload.size() < kLargeBytes || depth == kDeepest) {
        out += field->whole;
      } else {
        append_field(out, field->number, cut(field->payload, child, depth + 1));
      }
    }
    return out;
  }

  std::string_view file_;
  Skeleton result_;
};

}  // namespace

Skeleton skeleton_of(std::string_view file) { return Cutter(file).run(); }

bool has_deeper_subgraphs(std::string_view file) { return Cutter(file).goes_too_deep(file, Message::model, 0); }

}  // namespace cutaway
