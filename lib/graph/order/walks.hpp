// Valid orders that follow from the dependencies alone.
#pragma once

#include "graph/order/permutation.hpp"

namespace sluice::graph::detail {

enum class Direction : std::uint8_t { forwards, backwards };

// The dependencies of tasks whose numbers are a valid order.
struct Edges {
  const Rows<Index>& predecessors;
  const Rows<Index>& successors;
};

// First ready, first run. Backwards, it is the same from the end, so that each task is as late as can be.
Order by_levels(Edges edges, Direction direction);

// Each last task in turn, after all that it needs, depth first. `direction` is that of the turns.
Order by_cones(Edges edges, Direction direction);
// The same from the end: each first task in turn, before all that needs it.
Order by_mirrored_cones(Edges edges);

// These make any order valid, by pulling ancestors forward or by pushing descendants back.
Order pulled(Edges edges, const Order& wish);
Order pushed(Edges edges, const Order& wish);

}  // namespace sluice::graph::detail
