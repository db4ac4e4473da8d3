#pragma once

#include <deque>
#include <optional>
#include <set>

#include "engine/watch/side_work.h"
#include "engine/watch/timetable.h"

namespace cutaway {

// Which tensors a context's listener gets.
struct WatchList {
  std::set<std::string> names;
  bool unfused = false;  // Also each tensor that a layer writes.
};

// Runs plans layer by layer, and hands tensors to a listener as soon as they exist. It keeps one only for as long as
// an exposed tensor is still to be computed from it.
class Watcher final : public Observer {
 public:
  Watcher(const SourceGraph& source, const WatchList& list, const DebugListener& listener, SideWork& side,
          Stream& stream)
      : source_(source), list_(list), listener_(listener), side_(side), stream_(stream) {}

  void enter(const Program& program, const Arrays& inputs, const Bindings& bindings) override;
  void leave(const Bindings& bindings) override;
  void run(const Stage& stage, const CompiledPlan& plan, BoundPlan& bound, const Bindings& bindings) override;
  void before_driven(const Stage& stage) override;
  void after_driven(const Stage& stage, const Arrays& results, const Bindings& bindings) override;

  const std::set<std::string>& delivered() const { return delivered_; }

 private:
  // One run of a graph. Tensors go by their positions in `source`.
  struct Frame {
    const Program* program;
    const SourceGraph* source;  // Null for a graph that the model does not have, such as an LSTM's loop.
    const Stage* driving = nullptr;
    std::map<int, Array> roots;  // Inputs, and results of dynamic nodes.
    std::set<int> done;
    std::optional<Timetable> timetable;  // With `source`.
    std::set<int> due;                   // Those that the timetable has given, and that are still wanted.
  };
  struct Agenda;

  void add_roots(const Values& values, const Arrays& arrays);
  std::vector<std::string> wanted_names(int tensor, const Tap* tap) const;
  std::set<int> take_those_that_matter(const Stage* stage, const std::map<int, Tap>& taps);
  Agenda draw_up(const Stage* stage, const std::map<int, Tap>& taps, const Bindings& bindings);
  void work_through(const Stage* stage, const CompiledPlan* plan, BoundPlan* bound, const Bindings& bindings);
  void deliver(int tensor, const std::vector<std::string>& names, const Array& array, DebugTensor details);

  const SourceGraph& source_;
  const WatchList& list_;
  const DebugListener& listener_;
  SideWork& side_;
  Stream& stream_;
  std::deque<Frame> frames_;
  std::set<std::string> delivered_;
};

}  // namespace cutaway
