#pragma once

#include <string>
#include <vector>

#include "kernel/index.h"
#include "ops/map.h"
#include "ops/reduce.h"

namespace cutaway {

// Holds where 0 <= index < extent.
struct Guard {
  Index index;
  int64_t extent = 0;

  bool always_holds() const { return index.lowest() >= 0 && index.highest() < extent; }
  bool never_holds() const { return index.highest() < 0 || index.lowest() >= extent; }
  bool operator==(const Guard&) const = default;
};

// One scalar operation. Floats narrower than f32 are held as f32, and rounded only by a store or a cast that is
// not soft. Fields that a kind does not mention are unused.
struct Instruction {
  enum class Kind : uint8_t {
    literal,   // `value`
    index,     // `index`, as a number
    inside,    // Whether all `guards` hold.
    load,      // Element `index` of input `buffer` where all `guards` hold, else `value`, with no access.
    anchor,    // The anchor's result at this point, not yet rounded. Only in an epilogue.
    map,       // `fn` of `arguments`
    cast,      // `arguments[0]`, by `cast`
    position,  // `arguments[0]` as a position on an axis of length `extent`. A negative one counts from the end.
               // One outside becomes 0 and, where all `guards` hold, raises the launch's fault.
    reduce,    // `reduction` of `arguments[0]` over the whole domain
    store,     // `arguments[0]` to element `index` of output `buffer`
  };

  Kind kind = Kind::literal;
  DType dtype = DType::f32;    // Of the result. For a load or a store, of the buffer's elements.
  std::vector<int> arguments;  // Earlier instructions.
  Index index;
  std::vector<Guard> guards;
  int buffer = 0;
  Scalar value;
  Fn fn = Fn::add;
  Cast cast{DType::f32};
  Reduction reduction = Reduction::sum;
  int64_t extent = 0;
};

// Nested loops around a scalar body: the parallel axes, then those of the reduction domain, which may be none.
// Several reductions over the one domain may follow from each other, and results over the domain may follow from
// them, as in softmax. Each output element is stored exactly once. No output overlaps an input.
struct Kernel {
  Ints extents;
  int parallel_axes = 0;
  std::vector<Instruction> body;
};

// The instructions whose results this one needs: its arguments, and the positions in its index and its guards.
std::vector<int> dependencies(const Instruction& instruction);

// For each instruction, whether it depends on `axis`, directly or through others. A reduction ends that dependence.
std::vector<bool> varies_along(const Kernel& kernel, int axis);
std::vector<bool> varies_over_domain(const Kernel& kernel);

std::string to_string(const Kernel& kernel);

}  // namespace cutaway
