#pragma once

#include "graph/order/sweep.hpp"
#include "graph/order/walks.hpp"

namespace sluice::graph::detail {

// Which end of its life gives a group its place.
enum class Anchor : std::uint8_t { first_touch, last_touch };

// Interchanges loops without seeing any. Each task joins the group of the life that `base` holds at the
// greatest cost, in size times span, and the groups run one after another. The result may not be valid.
Order turn(const Part& part, Edges edges, const Sweep& base, Anchor anchor,
           Direction direction = Direction::forwards);

}  // namespace sluice::graph::detail
