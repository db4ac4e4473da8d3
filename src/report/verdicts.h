#pragma once

#include "report/report.h"

// What follows from a report's figures.
namespace cutaway::report {

struct Rates {
  std::string_view bound;  // "compute", "memory" or "launch": the ceiling that allows this layer the least.
  double floor_ms = 0;     // Its time at that ceiling.
  double efficiency = 0;   // That over its real time. Data that stays in a cache can take it above 1.
};

std::optional<Rates> rates_of(const Layer& layer, const Report& report);

struct Share {
  std::string name;
  double ms = 0;
};

// The slowest first. A layer's time is divided equally among its nodes.
std::vector<Share> time_by_node(const Report& report);

// A node is in every module that its name begins with: `/a/b/Conv` is in `/a` and `/a/b`. Parents come before their
// children, and otherwise the order is that of running.
std::vector<Share> time_by_module(const Report& report);

std::vector<Advice> advice_for(const Report& report);  // A few, the largest possible gain first.

}  // namespace cutaway::report
