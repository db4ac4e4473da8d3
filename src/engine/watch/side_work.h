#pragma once

#include <map>
#include <memory>

#include "engine/debug_tensor.h"
#include "engine/runner.h"
#include "engine/watch/taps.h"

namespace cutaway {

// What looking at tensors takes on the device. It has a stream and memory of its own, so the plan that is being
// watched is not touched. Each call waits for its result.
class SideWork {
 public:
  explicit SideWork(Compiler& compiler) : compiler_(compiler), runner_(compiler) {}

  Executor& executor() { return runner_.executor(); }

  // In the model's layout and type. It may share the memory of `stored`.
  Array in_model_form(const Array& stored, const Tap& tap, DType dtype, const Bindings& bindings);

  // Whether all sizes are known that recompute() needs.
  bool can_recompute(const SourceGraph& source, int tensor, const Bindings& bindings);
  Array recompute(const SourceGraph& source, int tensor, const std::map<int, Array>& known, const Bindings& bindings);

  TensorStatistics statistics(const Array& array);

 private:
  struct Recipe {
    std::shared_ptr<const Graph> graph;
    std::vector<int> operands;
    std::vector<std::string> symbols;
  };

  const Recipe& recipe(const SourceGraph& source, int tensor);
  Arrays run(const std::string& key, const std::function<Graph()>& make, const Arrays& inputs);
  Arrays run(const Program& program, const Arrays& inputs, const Bindings& bindings);

  Compiler& compiler_;
  std::map<std::pair<const SourceGraph*, int>, Recipe> recipes_;
  std::map<const Recipe*, Program> recipe_programs_;
  std::map<std::string, Program> other_programs_;
  Runner runner_;
};

}  // namespace cutaway
