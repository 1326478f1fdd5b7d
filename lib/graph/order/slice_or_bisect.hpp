#pragma once

#include "graph/order/blocking.hpp"
#include "graph/order/part.hpp"

namespace sluice::graph::detail {

struct FoundOrder {
  Blocking blocking;
  double steps = 0;  // What the search took, as a count of the touches that it visited.
};

// An order of `part` that moves few bytes through `capacity`. docs/reference/graph.md has the method.
FoundOrder find_order(const Part& part, Bytes capacity);

}  // namespace sluice::graph::detail
