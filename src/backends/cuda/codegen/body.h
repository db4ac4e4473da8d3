#pragma once

#include <string>
#include <vector>

#include "backends/cuda/codegen/choices.h"
#include "backends/cuda/codegen/code.h"
#include "backends/cuda/codegen/generate.h"

namespace cutaway::cuda {

using Texts = std::vector<std::string>;

// A point of the kernel's loops that one thread visits.
struct Point {
  std::vector<Index> axes;  // Over the code's variables.
  int row = 0;              // Which of the thread's parallel points it belongs to.
  // A point at which these fail lies beyond the end of the loops, and touches no memory.
  std::vector<Guard> row_guards;
  std::vector<Guard> domain_guards;
};

// Prints a kernel's instructions for a batch of points, as they are asked for. What points have in common is computed
// once, and their neighbouring accesses become vectors.
class BodyPrinter {
 public:
  struct Register {
    std::string name;
    int bytes;
  };

  BodyPrinter(const Kernel& kernel, const BufferCounts& buffers, Code& code);

  void begin(std::vector<Point> points);
  const std::vector<Point>& points() const { return points_; }

  // The results of an anchor or a reduction, by row. They outlast the batch.
  void provide(int instruction, Texts by_row) { provided_[instruction] = std::move(by_row); }

  // Issues the loads that `roots` need, so that all are in flight before one is used.
  void load_for(const std::vector<int>& roots);
  void load_constants_for(const std::vector<int>& roots);  // Those that may come before wait_for_inputs().

  const Texts& values(int instruction);  // One name or literal for each point.
  void store(int instruction, const std::vector<Guard>& more_guards = {});

  // Forgets all but the loads, which are members of `holder` from now on. Returns their registers.
  std::vector<Register> keep_only_loads(const std::string& holder);

 private:
  struct Lane {
    std::string words;  // Empty where the load never happens.
    int lane = 0;
  };

  std::vector<int> loads_behind(const std::vector<int>& roots) const;
  void issue(int instruction, bool early);
  std::string compute(int instruction, int point);
  Index at(const Index& index, int point);
  std::vector<Guard> at(const std::vector<Guard>& guards, int point);
  std::vector<Guard> liveness(int instruction, int point) const;
  std::string address(const Instruction& access, const Index& index);
  std::string address(const Choice& choice, const Index& index, const std::string& test, int point);

  const Kernel& kernel_;
  const BufferCounts& buffers_;
  Code& code_;
  std::vector<bool> over_domain_;
  std::vector<bool> coarse_;
  std::vector<Point> points_;
  std::vector<Register> registers_;
  // By instruction:
  std::vector<std::vector<Choice>> choices_;
  std::vector<Texts> provided_;
  std::vector<Texts> values_;
  std::vector<std::vector<Lane>> loaded_;
};

std::vector<int> instructions_of_kind(const Kernel& kernel, Instruction::Kind kind);

// Declares the typed pointers that the body uses: in0, out0, and so on.
void declare_pointers(const Kernel& kernel, const BufferCounts& buffers, Instruction::Kind access, Code& code);

std::string_view support_for(const Kernel& kernel);  // Definitions that it needs beyond the preamble.

}  // namespace cutaway::cuda
