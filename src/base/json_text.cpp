#include <nlohmann/json.hpp>

#include "base/codes.h"
#include "base/json.h"

namespace cutaway {
namespace {

using Library = nlohmann::ordered_json;

constexpr int kDeepestNesting = 200;  // Reading, copying and destroying all recurse.

Json from_library(const Library& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_unsigned() && value.get<uint64_t>() > INT64_MAX) return value.get<double>();
  if (value.is_number_integer()) return value.get<int64_t>();
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) return value.get_ref<const std::string&>();
  if (value.is_array()) return Json::array(value, from_library);
  if (!value.is_object()) return {};
  Json object = Json::object();
  for (const auto& [key, member] : value.items()) object.set(key, from_library(member));
  return object;
}

Library to_library(const Json& value) {
  if (const auto boolean = value.boolean()) return *boolean;
  if (const auto integer = value.integer()) return *integer;
  if (const auto number = value.number()) return *number;
  if (const auto text = value.string()) return *text;
  if (value.is_null()) return nullptr;
  Library result = value.kind() == Json::Kind::array ? Library::array() : Library::object();
  for (const Json& item : value.items()) result.push_back(to_library(item));
  for (const auto& [key, member] : value.members()) result[key] = to_library(member);
  return result;
}

}  // namespace

Json Json::parse(std::string_view text, const std::string& name) {
  const auto limit_depth = [&](int depth, Library::parse_event_t /*event*/, Library& /*value*/) {
    if (depth > kDeepestNesting) throw Error(codes::damaged_file, "`{}` is JSON that is nested too deeply", name);
    return true;
  };
  try {
    return from_library(Library::parse(text, limit_depth));
  } catch (const Library::exception& error) {
    const std::string_view reason = error.what();  // "[json.exception.parse_error.101] parse error at line 1, ..."
    throw Error(codes::damaged_file, "`{}` is not valid JSON", name)
        .note("{}", reason.substr(0, reason.find("; last read")).substr(reason.find("] ") + 2, 200))
        .help("if the file was cut short or edited, get a whole copy");
  }
}

std::string Json::dump(int indent) const {
  return to_library(*this).dump(indent, ' ', /*ensure_ascii=*/false, Library::error_handler_t::replace);
}

}  // namespace cutaway
