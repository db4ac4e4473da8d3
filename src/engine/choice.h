#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "base/json.h"
#include "engine/description.h"

namespace cutaway {

// The tactic for all groups of one signature, and how it came to be chosen.
struct Choice {
  std::string key;     // A digest of the signature.
  std::string family;  // What groups must share, for one's choice to mean anything to another.
  Ints sizes;          // What sets the members of a family apart.

  std::string tactic;
  std::string chosen_by;
  std::vector<Trial> trials;
  std::optional<double> cut_short_at;  // The tuning budget in seconds, if that ran out before all was timed.
};

// With the key, the family and the sizes, and nothing chosen yet.
Choice open_choice(const Group& group);

// The timed choice of the same family that is nearest in size and names one of `tactics`. It is null where all are so
// far off that the back end's own ranking knows better.
const Choice* nearest_choice(const std::vector<Choice>& choices, const Choice& wanted,
                             const std::vector<Tactic>& tactics);

// The few tactics that came close to the fastest. The tuner has checked their answers too.
std::vector<std::string> runners_up(const std::vector<Trial>& trials);
constexpr size_t kMostRunnersUp = 3;
constexpr double kRunnerUpMargin = 1.25;

const Tactic* find_tactic(const std::vector<Tactic>& tactics, const std::string& name);

Json to_json(const Choice& choice);
Choice choice_from_json(const Json& json);

}  // namespace cutaway
