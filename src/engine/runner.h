#pragma once

#include "engine/program.h"
#include "runtime/executor.h"

namespace cutaway {

// Follows a run, to time it or to look at its tensors.
class Observer {
 public:
  virtual ~Observer() = default;

  // Around the program, and around each branch or loop trip within it.
  virtual void enter(const Program& /*program*/, const Arrays& /*inputs*/, const Bindings& /*bindings*/) {}
  virtual void leave(const Bindings& /*bindings*/) {}

  // It must run each layer once, in order.
  virtual void run(const Stage& /*stage*/, const CompiledPlan& /*plan*/, BoundPlan& bound,
                   const Bindings& /*bindings*/) {
    bound.run();
  }

  virtual void before_driven(const Stage& /*stage*/) {}
  virtual void after_driven(const Stage& /*stage*/, const Arrays& /*results*/, const Bindings& /*bindings*/) {}
};

// Runs programs stage by stage, and drives their dynamic nodes from the host. For one thread at a time.
class Runner {
 public:
  explicit Runner(Compiler& compiler) : compiler_(compiler), executor_(compiler.device()) {}

  Executor& executor() { return executor_; }

  // A result may share its memory with an input, a constant or another result.
  Arrays run(const Program& program, const Arrays& inputs, Bindings bindings = {}, Observer* observer = nullptr);

  // Waits, and throws if a layer has met an index out of range.
  void check_faults(const Program& program);

  StagePlans latest_plans;  // Each stage's, from when it last ran.

 private:
  struct Machine;
  Arrays drive(const Program& program, const Stage& stage, const Arrays& operands, Bindings& bindings,
               Observer* observer);

  Compiler& compiler_;
  Executor executor_;
};

}  // namespace cutaway
