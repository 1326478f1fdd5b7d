#pragma once

#include <vector>

#include "graph/rows.hpp"
#include "sluice/graph.hpp"

namespace sluice::graph::detail {

// How things stand at the start of a window.
struct Outset {
  std::vector<std::vector<Index>> residents;  // The data on each device.
  std::vector<Place> places;                  // By task: where it would run with no plan.
  std::vector<bool> is_urgent;                // By task. So are all that an urgent one depends on.
  bool is_in_loop = false;                    // The next window will probably be much like this one.
};

// As compile(), for a stretch of a program that is under way. Its temporaries are the data that nobody wants
// after it. The plan is used once, so the search is brief and nothing is rehearsed.
Plan compile_window(const Graph& graph, const Machine& machine, const Outset& outset, Policy policy);

}  // namespace sluice::graph::detail
