#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cutaway {

// A JSON value. nlohmann's library reads and writes the text, behind this light header, as its own costs seconds in
// each file that includes it. Members keep their order.
//   Json::object({{"name", layer.title}, {"ms", layer.milliseconds}, {"inputs", Json::array(layer.inputs, to_json)}})
class Json {
 public:
  enum class Kind : uint8_t { null, boolean, integer, real, string, array, object };
  using Member = std::pair<std::string, Json>;

  Json();
  Json(std::nullptr_t) : Json() {}
  Json(std::string text);
  Json(std::string_view text) : Json(std::string(text)) {}
  Json(const char* text) : Json(std::string(text)) {}
  Json(double number);  // What is not finite is written as null.
  template <std::integral T>
  Json(T number) : Json(std::same_as<T, bool> ? Kind::boolean : Kind::integer, static_cast<int64_t>(number)) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  template <class T>
  Json(const std::vector<T>& items) : Json(array()) {
    for (const T& item : items) push_back(item);
  }

  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(Json other) noexcept;
  ~Json();

  static Json object(std::initializer_list<Member> members = {});
  static Json array();
  template <class T>
  static Json array(const std::vector<T>& items, Json (*convert)(const T&)) {  // Picks from overloads, as of to_json.
    return array<std::vector<T>, decltype(convert)>(items, convert);
  }
  template <class Range, class Convert>
  static Json array(const Range& items, const Convert& convert) {
    Json list = array();
    for (const auto& item : items) list.push_back(convert(item));
    return list;
  }

  // Takes UTF-8, with or without a byte-order mark. Throws damaged-file, which says where; `name` is for that message.
  static Json parse(std::string_view text, const std::string& name);
  std::string dump(int indent = -1) const;  // On one line, unless `indent` is given. Bad UTF-8 becomes U+FFFD.

  Json& set(std::string_view key, Json value);  // Adds or replaces a member of an object.
  Json& push_back(Json item);                   // Adds to an array.

  // Reading never throws, as the text may be anyone's: what is absent, or of another kind, is null or empty.
  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::null; }
  const Json& operator[](std::string_view key) const;
  const std::vector<Json>& items() const { return items_; }
  const std::vector<Member>& members() const { return members_; }
  std::optional<bool> boolean() const;
  std::optional<int64_t> integer() const;
  std::optional<double> number() const;  // An integer too.
  std::optional<std::string> string() const;

 private:
  Json(Kind kind, int64_t integer);

  Kind kind_ = Kind::null;
  int64_t integer_ = 0;
  double real_ = 0;
  std::string text_;
  std::vector<Json> items_;
  std::vector<Member> members_;
};

}  // namespace cutaway
