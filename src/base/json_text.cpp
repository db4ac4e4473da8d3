#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/codes.h"
#include "base/json.h"

// The library's own containers are left out: they take quadratic time for ordered members, and for a limit on nesting.
namespace cutaway {
namespace {

using Library = nlohmann::json;

constexpr size_t kDeepestNesting = 200;  // Writing, copying and destroying all recurse.

// Of members with one name, the last gives the value and the first the place.
void merge_repeats(std::vector<Json::Member>& members) {
  std::unordered_map<std::string, size_t> places;
  size_t kept = 0;
  for (Json::Member& member : members) {
    const auto [place, is_new] = places.try_emplace(member.first, kept);
    if (&members[place->second] != &member) members[place->second] = std::move(member);
    kept += is_new ? 1 : 0;
  }
  members.resize(kept);
}

std::string scalar_text(const Library& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, Library::error_handler_t::replace);
}

void append(std::string& text, const Json& value, int indent, int depth) {
  const bool is_array = value.kind() == Json::Kind::array;
  if (!is_array && value.kind() != Json::Kind::object) {
    text += value.boolean()   ? scalar_text(*value.boolean())
            : value.integer() ? scalar_text(*value.integer())
            : value.number()  ? scalar_text(*value.number())
            : value.is_null() ? "null"
                              : scalar_text(*value.string());
    return;
  }
  const auto break_line = [&](int level) {
    if (indent >= 0) (text += '\n').append(static_cast<size_t>(indent) * level, ' ');
  };
  const size_t count = is_array ? value.items().size() : value.members().size();
  text += is_array ? '[' : '{';
  for (size_t i = 0; i < count; ++i) {
    if (i > 0) text += ',';
    break_line(depth + 1);
    if (!is_array) (text += scalar_text(value.members()[i].first)) += indent >= 0 ? ": " : ":";
    append(text, is_array ? value.items()[i] : value.members()[i].second, indent, depth + 1);
  }
  if (count > 0) break_line(depth);
  text += is_array ? ']' : '}';
}

}  // namespace

Json Json::parse(std::string_view text, const std::string& name) {
  struct Builder final : Library::json_sax_t {
    explicit Builder(const std::string& file) : name(file) {}

    bool null() override { return add({}); }
    bool boolean(bool value) override { return add(value); }
    bool number_integer(int64_t value) override { return add(value); }
    bool number_unsigned(uint64_t value) override {
      return value > INT64_MAX ? add(static_cast<double>(value)) : add(value);
    }
    bool number_float(double value, const std::string& /*text*/) override {
      // JSON has one kind of number, and pandas writes a count as 100.0.
      const bool is_whole =
          std::abs(value) < 0x1p53 && value == std::trunc(value) && (value != 0 || !std::signbit(value));
      return is_whole ? add(static_cast<int64_t>(value)) : add(value);
    }
    bool string(std::string& value) override { return add(std::move(value)); }
    bool binary(Library::binary_t& /*value*/) override { return false; }
    bool start_object(size_t /*count*/) override { return begin(object()); }
    bool start_array(size_t /*count*/) override { return begin(array()); }
    bool key(std::string& key) override {
      open.back().members_.emplace_back(std::move(key), nullptr);
      return true;
    }
    bool end_object() override {
      merge_repeats(open.back().members_);
      return end_array();
    }
    bool end_array() override {
      Json whole = std::move(open.back());
      open.pop_back();
      return add(std::move(whole));
    }
    bool parse_error(size_t /*position*/, const std::string& /*token*/, const Library::exception& error) override {
      const std::string_view reason = error.what();  // "[json.exception.parse_error.101] parse error at line 1, ..."
      throw Error(codes::damaged_file, "`{}` is not valid JSON", name)
          .note("{}", reason.substr(0, reason.find("; last read")).substr(reason.find("] ") + 2, 200))
          .help("if the file was cut short or edited, get a whole copy");
    }

    bool begin(Json container) {
      open.push_back(std::move(container));
      if (open.size() <= kDeepestNesting + 1) return true;
      throw Error(codes::damaged_file, "`{}` is JSON that is nested too deeply", name)
          .help("no file that Cutaway reads has more than {} levels: check that it is the right one", kDeepestNesting);
    }
    bool add(Json value) {
      Json& container = open.back();
      (container.kind_ == Kind::array ? container.items_.emplace_back() : container.members_.back().second) =
          std::move(value);
      return true;
    }

    const std::string& name;
    std::vector<Json> open = std::vector<Json>(1, array());  // The outermost one receives the result.
  } builder(name);
  Library::sax_parse(text, &builder);
  return std::move(builder.open.front().items_.front());
}

std::string Json::dump(int indent) const {
  std::string text;
  append(text, *this, indent, 0);
  return text;
}

}  // namespace cutaway
