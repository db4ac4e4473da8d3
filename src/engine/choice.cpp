#include "engine/choice.h"

#include <algorithm>
#include <cmath>

#include "base/hash.h"
#include "ops/linear.h"

namespace cutaway {
namespace {

// For an anchor: the rows and columns of its result, and its depth. For a kernel: its parallel and reduced points.
Ints telling_sizes(const Group& group) {
  if (!group.anchor) {
    const std::span<const int64_t> extents = group.kernel.extents;
    return {product(extents.first(group.kernel.parallel_axes)), product(extents.subspan(group.kernel.parallel_axes))};
  }
  const auto columns = [](const Type& type) {
    return type.rank() == 0 ? 1 : std::max<int64_t>(type.dim(-1).value(), 1);
  };
  const Type& result = group.anchor_type;
  return {result.count().value() / columns(result), columns(result),
          group.operand_types.empty() ? 1 : columns(group.operand_types[0])};
}

std::string family_of(const Group& group) {
  std::string family = title(group);
  if (group.anchor) family += " " + to_string(*group.anchor);
  if (group.anchor && group.anchor->is<Conv>()) family += " " + to_string(group.operand_types[1]);
  for (const Value output : group.outputs) family += formatted(" {}", output.dtype());
  return family;
}

// The logarithm of the factor by which the work differs, with no size making up for another.
double distance(const Ints& a, const Ints& b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i)
    sum += std::abs(std::log2(std::max(1.0, 1.0 * a[i]) / std::max(1.0, 1.0 * b[i])));
  return sum;
}

Json to_json(const Trial& trial) {
  return Json::object({{"tactic", trial.tactic},
                       {"microseconds", trial.microseconds},
                       {"remark", trial.remark},
                       {"is_faulty", trial.is_faulty}});
}

}  // namespace

Choice open_choice(const Group& group) { return {digest(signature(group)), family_of(group), telling_sizes(group)}; }

std::vector<std::string> runners_up(const std::vector<Trial>& trials) {
  std::vector<std::string> names;
  for (size_t i = 1; i < trials.size() && i <= kMostRunnersUp && trials[i].microseconds; ++i) {
    if (*trials[i].microseconds < kRunnerUpMargin * *trials[0].microseconds) names.push_back(trials[i].tactic);
  }
  return names;
}

const Tactic* find_tactic(const std::vector<Tactic>& tactics, const std::string& name) {
  const auto found = std::ranges::find(tactics, name, &Tactic::name);
  return found == tactics.end() ? nullptr : &*found;
}

const Choice* nearest_choice(const std::vector<Choice>& choices, const Choice& wanted,
                             const std::vector<Tactic>& tactics) {
  const Choice* nearest = nullptr;
  double least = std::log2(8.5);
  for (const Choice& other : choices) {
    if (other.chosen_by != "timing" || other.family != wanted.family || other.sizes.size() != wanted.sizes.size()) {
      continue;
    }
    if (const double apart = distance(other.sizes, wanted.sizes); apart < least && find_tactic(tactics, other.tactic)) {
      least = apart;
      nearest = &other;
    }
  }
  return nearest;
}

Json to_json(const Choice& choice) {
  return Json::object({{"key", choice.key},
                       {"family", choice.family},
                       {"sizes", choice.sizes},
                       {"tactic", choice.tactic},
                       {"chosen_by", choice.chosen_by},
                       {"trials", Json::array(choice.trials, [](const Trial& trial) { return to_json(trial); })},
                       {"cut_short_at", choice.cut_short_at}});
}

Choice choice_from_json(const Json& json) {
  const auto text = [](const Json& value) { return value.string().value_or(""); };
  Choice choice{.key = text(json["key"]),
                .family = text(json["family"]),
                .tactic = text(json["tactic"]),
                .chosen_by = text(json["chosen_by"]),
                .cut_short_at = json["cut_short_at"].number()};
  for (const Json& size : json["sizes"].items()) choice.sizes.push_back(size.integer().value_or(0));
  for (const Json& trial : json["trials"].items()) {
    choice.trials.push_back({text(trial["tactic"]), trial["microseconds"].number(), text(trial["remark"]),
                             trial["is_faulty"].boolean().value_or(false)});
  }
  return choice;
}

}  // namespace cutaway
