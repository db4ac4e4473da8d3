#pragma once

#include <functional>
#include <vector>

#include "kernel/fuse.h"

// Runs what the fuser makes, with no back end.
namespace cutaway {

// Keeps no composite but attention whole, and reads either every view in place or none.
class UniformPolicy : public FusionPolicy {
 public:
  explicit UniformPolicy(bool in_place = true) : in_place_(in_place) {}
  bool keeps_whole(const Node& composite) const override { return composite.op().name() == "attention"; }
  bool reads_in_place(const Node& /*anchor*/, int /*operand*/, const View& /*view*/) const override {
    return in_place_;
  }
  bool reads_periodic(const Node& /*anchor*/, int /*operand*/) const override { return true; }
  int processors() const override { return 100; }

 private:
  bool in_place_;
};

// The meaning of a kernel. Throws where it breaks a rule of kernel.h, or where a position is out of range.
void interpret(const Kernel& kernel, const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs,
               const Tensor& anchor = {});

// The anchor's result, by the reference evaluator.
Tensor evaluate_anchor(const Group& group, const std::vector<Tensor>& inputs);

// Fills the outputs of a kernel or of an anchor with an epilogue. Other anchors never come here.
using GroupRunner = std::function<void(const Group&, const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs)>;
void interpret_group(const Group& group, const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs);

std::vector<Tensor> run_schedule(const Graph& graph, const Schedule& schedule, const std::vector<Tensor>& inputs,
                                 const GroupRunner& run = interpret_group);

}  // namespace cutaway
