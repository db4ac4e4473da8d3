#pragma once

#include <map>
#include <utility>
#include <vector>

#include "engine/program.h"
#include "engine/watch/source_graph.h"

namespace cutaway {

// When, in one run of a program, each of the model's tensors can be had. It spares each stage a look at all of them.
// Tensors go by their positions in the source graph, and a null stage is the end of the run.
class Timetable {
 public:
  Timetable(const Program& program, const SourceGraph& source);

  // Those that may be ready by the end of the stage, and that no earlier call gave.
  std::vector<int> take_due(const Stage* stage);

  // Whether a later part of the program may still give it undisturbed, so that it should not be computed on the side.
  bool is_held_after(int tensor, const Stage* stage) const { return last_holder_[tensor] > place_of(stage); }

 private:
  int place_of(const Stage* stage) const;

  // Stages have even places, and the nodes that the host drives the odd ones between.
  std::map<const Stage*, int> places_;
  std::vector<int> last_holder_;              // Or -1.
  std::vector<std::pair<int, int>> waiting_;  // The earliest place and the tensor, with the next at the back.
};

}  // namespace cutaway
