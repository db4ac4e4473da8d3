#include "engine/names.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <unordered_map>

#include "base/codes.h"

namespace cutaway {
namespace {

// Not fnmatch(), as brackets and backslashes are common in tensors' names.
bool matches_glob(std::string_view name, std::string_view pattern) {
  size_t at = 0;
  size_t star = std::string_view::npos;
  for (size_t next = 0, resume = 0; next < name.size();) {
    if (at < pattern.size() && pattern[at] == '*') {
      star = at++;
      resume = next;
    } else if (at < pattern.size() && (pattern[at] == '?' || pattern[at] == name[next])) {
      ++at;
      ++next;
    } else if (star != std::string_view::npos) {
      at = star + 1;
      next = ++resume;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', at) == std::string_view::npos;
}

// The fewest edits that make `typed` a part of `name`, whatever the case.
size_t edits_to_part(std::string_view typed, std::string_view name) {
  std::vector<size_t> costs(typed.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  size_t least = costs.back();
  for (const unsigned char letter : name) {
    for (size_t i = 1, diagonal = 0; i < costs.size(); ++i) {
      const bool differs = std::tolower(letter) != std::tolower(static_cast<unsigned char>(typed[i - 1]));
      diagonal = std::exchange(costs[i], std::min({costs[i] + 1, costs[i - 1] + 1, diagonal + differs}));
    }
    least = std::min(least, costs.back());
  }
  return least;
}

Error unknown_name(const std::vector<std::string>& names, const std::string& pattern, std::string_view kind) {
  std::string typed = pattern;
  std::erase(typed, '*');
  std::vector<std::tuple<size_t, size_t, std::string>> ranked;
  for (const std::string& name : names) ranked.emplace_back(edits_to_part(typed, name), name.size(), name);
  std::ranges::sort(ranked);
  std::vector<std::string> nearest;
  for (const auto& [edits, length, name] : ranked) {
    if (nearest.size() < 3 && 3 * edits <= typed.size()) nearest.push_back(name);
  }
  Error error(codes::unknown_name, "the model has no {} `{}`", kind, pattern);
  if (nearest.empty()) return std::move(error).help("`cutaway view` shows the names; a pattern may use * and ?");
  return std::move(error).help("did you mean `{}`?", joined(nearest, "` or `"));
}

}  // namespace

std::vector<size_t> select_names(const std::vector<std::string>& names, const std::vector<std::string>& patterns,
                                 std::string_view kind) {
  std::vector<bool> is_selected(names.size());
  std::unordered_multimap<std::string_view, size_t> places;
  for (size_t i = 0; i < names.size(); ++i) places.emplace(names[i], i);
  for (const std::string& pattern : patterns) {
    const auto [first, end] = places.equal_range(pattern);
    bool found = false;
    for (auto place = first; place != end; ++place) is_selected[place->second] = found = true;
    for (size_t i = 0; first == end && i < names.size(); ++i) {
      if (matches_glob(names[i], pattern)) is_selected[i] = found = true;
    }
    if (!found) throw unknown_name(names, pattern, kind);
  }
  std::vector<size_t> positions;
  for (size_t i = 0; i < names.size(); ++i) {
    if (is_selected[i]) positions.push_back(i);
  }
  return positions;
}

Origins select_nodes(const Provenance& provenance, const std::vector<std::string>& patterns) {
  std::vector<std::string> names;
  for (const SourceNode& node : provenance.nodes()) names.push_back(node.name);
  const std::vector<size_t> positions = select_names(names, patterns, "node");
  return {positions.begin(), positions.end()};
}

}  // namespace cutaway
