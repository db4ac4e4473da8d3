#pragma once

#include <vector>

#include "kernel/coordinates.h"

// The fuser's first step: which values can be computed in the same loops.
namespace cutaway {

// Loops that may become a group. One whose values all end up inside their readers becomes nothing.
struct Nest {
  enum class Kind : uint8_t {
    pointwise,
    reduction,
    window,    // A pool. Nothing follows over its domain.
    epilogue,  // Of a product or a convolution.
    opaque,    // Any other anchor. It has no other member.
  };

  Kind kind = Kind::pointwise;
  Ints extents;
  int parallel_axes = 0;
  Values members;  // The first is the one that opened it.
};

// The nest in which a value can be computed exactly once for each element, and so be stored.
struct Home {
  int nest = -1;  // None: the value is computed wherever it is read.
  Index element;  // Which one, at each point of the nest.
  Index reduced;  // For a Reduce, the element of its operand.
};

struct Nests {
  std::vector<Nest> all;
  std::vector<Home> homes;  // By node id.

  const Home& home(Value value) const { return homes[value.node().id()]; }
  int open_pointwise(Value value);
};

bool is_anchor(Value value);

// `values` are in an order to run them in, and none is empty. Whichever members are stored, no nests form a cycle.
Nests find_nests(const Values& values, int id_limit);

}  // namespace cutaway
