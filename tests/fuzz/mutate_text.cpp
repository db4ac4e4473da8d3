#include <algorithm>
#include <array>
#include <cstring>

#include "base/diagnostic.h"
#include "base/json.h"
#include "fuzz/mutate.h"

namespace cutaway::fuzz {
namespace {

void collect(const Json& json, std::vector<const Json*>& parts) {
  parts.push_back(&json);
  for (const Json& item : json.items()) collect(item, parts);
  for (const auto& [key, member] : json.members()) collect(member, parts);
}

Json with_part_replaced(const Json& json, const Json* part, const Json& fresh) {
  if (&json == part) return fresh;
  const auto copy = [&](const Json& inner) { return with_part_replaced(inner, part, fresh); };
  if (json.kind() == Json::Kind::array) return Json::array(json.items(), copy);
  Json result = json;
  for (const auto& [key, member] : json.members()) result.set(key, copy(member));
  return result;
}

Json changed(const Json& part, const std::vector<const Json*>& parts, Chance& chance) {
  if (chance.one_in(6)) return chance.one_in(3) ? Json() : *chance.pick(parts);
  if (part.number())
    return chance.one_in(4) ? Json(static_cast<double>(chance.number()) * 1e280) : Json(chance.number());
  if (const std::optional<std::string> text = part.string()) {
    return chance.one_in(2) ? mutated_bytes(*text, chance) : chance.pick(parts)->string().value_or("");
  }
  if (part.items().empty()) return Json::array().push_back(part);
  std::vector<Json> items = part.items();
  const Json item = chance.pick(items);
  if (chance.one_in(2)) items.erase(items.begin() + chance.below(items.size()));
  if (chance.one_in(2)) items.insert(items.begin() + chance.below(items.size() + 1), item);
  return items;
}

}  // namespace

int64_t Chance::number() {
  if (!one_in(3)) return below(10) - 3;
  constexpr std::array kBits{8, 16, 31, 32, 40, 62, 63};
  const uint64_t edge = (uint64_t{1} << pick(kBits)) - below(2);
  return static_cast<int64_t>(one_in(4) ? -edge : edge);
}

std::string mutated_bytes(std::string input, Chance& chance) {
  static const std::vector<std::string> kPieces{"",  "[", "]",  "(",    ")",    "{",   "}",  "\"", "'",     ",",
                                                ":", "x", "\n", "\xff", {'\0'}, "nan", ", ", "-",  "1e999", " + "};
  const size_t at = chance.below(input.size() + 1);
  const size_t length = chance.below(9);
  const size_t digit = input.find_first_of("0123456789", at);
  const int64_t number = chance.number();
  switch (chance.below(6)) {
    case 0:
      return input.substr(0, at);
    case 1:
      return input.insert(at, input.substr(chance.below(input.size() + 1), 200));
    case 2:
      return input.replace(at, length, reinterpret_cast<const char*>(&number), length);
    case 3:
      return input.replace(at, length, chance.pick(kPieces));
    default:
      if (digit == std::string::npos) return input + chance.pick(kPieces);
      return input.replace(digit, input.find_first_not_of("0123456789", digit) - digit, std::to_string(number));
  }
}

std::string mutated_json(std::string input, Chance& chance) try {
  const Json json = Json::parse(input, "");
  if (chance.one_in(8)) return mutated_bytes(input, chance);
  std::vector<const Json*> parts;
  collect(json, parts);
  const Json* part = chance.pick(parts);
  return with_part_replaced(json, part, changed(*part, parts, chance)).dump();
} catch (const Error&) {
  return mutated_bytes(input, chance);
}

}  // namespace cutaway::fuzz
