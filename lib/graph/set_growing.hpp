#pragma once

#include "graph/chains.hpp"

namespace sluice::graph::detail {

// Grows a set of chains that share inputs until their outputs take `fill` of the memory, runs the set one
// step of every chain at a time, and repeats. The outputs stay on the device while each input streams past
// once, which is what blocking by hand achieves. Each set goes to the device that has the least work so far.
Schedule grow_sets(const Program& program, const Chains& chains, double fill);

}  // namespace sluice::graph::detail
