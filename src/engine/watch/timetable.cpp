#include "engine/watch/timetable.h"

#include <algorithm>
#include <functional>
#include <limits>

namespace cutaway {
namespace {

constexpr int kEnd = std::numeric_limits<int>::max();

}  // namespace

Timetable::Timetable(const Program& program, const SourceGraph& source) : last_holder_(source.tensors().size(), -1) {
  std::vector<int> earliest(source.tensors().size(), kEnd);
  const auto add = [&](const Node& node, int place) {
    for (const Alias& alias : node.aliases()) {
      const int tensor = source.find(alias.tensor);
      if (tensor < 0) continue;
      earliest[tensor] = std::min(earliest[tensor], place);
      if (!node.op().is<Input>()) last_holder_[tensor] = place;
    }
  };
  for (const Value input : program.graph().inputs()) add(input.node(), 0);
  for (const Stage& stage : program.stages()) {
    const int place = 2 * static_cast<int>(places_.size());
    places_[&stage] = place;
    for (const Node* node : stage.graph.nodes()) add(*node, place);
    if (stage.driven) add(*stage.driven, place + 1);
  }
  for (int tensor = 0; tensor < std::ssize(earliest); ++tensor) {
    int computed = last_holder_[tensor];
    for (const int operand : source.tensors()[tensor].operands) computed = std::max(computed, earliest[operand]);
    earliest[tensor] = std::min(earliest[tensor], computed);
    waiting_.emplace_back(earliest[tensor], tensor);
  }
  std::ranges::sort(waiting_, std::greater());
}

std::vector<int> Timetable::take_due(const Stage* stage) {
  std::vector<int> due;
  for (const int now = place_of(stage); !waiting_.empty() && waiting_.back().first <= now; waiting_.pop_back()) {
    due.push_back(waiting_.back().second);
  }
  return due;
}

int Timetable::place_of(const Stage* stage) const { return stage ? places_.at(stage) : kEnd; }

}  // namespace cutaway
