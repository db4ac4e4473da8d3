#include "base/json.h"

#include <algorithm>

#include "base/diagnostic.h"

namespace cutaway {

Json::Json() = default;
Json::Json(std::string text) : kind_(Kind::string), text_(std::move(text)) {}
Json::Json(double number) : kind_(Kind::real), real_(number) {}
Json::Json(Kind kind, int64_t integer) : kind_(kind), integer_(integer) {}
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json::~Json() = default;

// By value, so that a value can be replaced by one of its own parts.
Json& Json::operator=(Json other) noexcept {
  kind_ = other.kind_;
  integer_ = other.integer_;
  real_ = other.real_;
  text_.swap(other.text_);
  items_.swap(other.items_);
  members_.swap(other.members_);
  return *this;
}

Json Json::object(std::initializer_list<Member> members) {
  Json result(Kind::object, 0);
  result.members_ = members;
  return result;
}

Json Json::array() { return {Kind::array, 0}; }

Json& Json::set(std::string_view key, Json value) {
  ensure(kind_ == Kind::object, "`{}` was set on a JSON value that is no object", key);
  if (const auto member = std::ranges::find(members_, key, &Member::first); member != members_.end()) {
    member->second = std::move(value);
  } else {
    members_.emplace_back(key, std::move(value));
  }
  return *this;
}

Json& Json::push_back(Json item) {
  ensure(kind_ == Kind::array, "an item was added to a JSON value that is no array");
  items_.push_back(std::move(item));
  return *this;
}

const Json& Json::operator[](std::string_view key) const {
  static const Json absent;
  const auto member = std::ranges::find(members_, key, &Member::first);
  return member == members_.end() ? absent : member->second;
}

std::optional<bool> Json::boolean() const {
  return kind_ == Kind::boolean ? std::optional(integer_ != 0) : std::nullopt;
}

std::optional<int64_t> Json::integer() const { return kind_ == Kind::integer ? std::optional(integer_) : std::nullopt; }

std::optional<double> Json::number() const {
  if (kind_ == Kind::integer) return static_cast<double>(integer_);
  return kind_ == Kind::real ? std::optional(real_) : std::nullopt;
}

std::optional<std::string> Json::string() const { return kind_ == Kind::string ? std::optional(text_) : std::nullopt; }

}  // namespace cutaway
