#pragma once

#include "graph/chains.hpp"

namespace sluice::graph::detail {

// For several devices and chains that depend on each other, where grown sets would wait for each other in
// turn.
//
// The chains are strung into lines, each chain continuing one of its predecessors, and whole lines are dealt
// out to the devices. Sets are then cut across all the lines, by depth, when a device's share reaches `fill`
// of it. So the devices move through the graph abreast, and most results are next used where they were made.
Schedule deal_lines(const Program& program, const Chains& chains, double fill);

}  // namespace sluice::graph::detail
