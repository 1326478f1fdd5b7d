#pragma once

#include "graph/order/permutation.hpp"
#include "graph/program.hpp"

namespace sluice::graph::detail {

// An order in which the devices move through the graph side by side. Chains are taken by depth into one set,
// until some device's outputs reach `fill` of it. The set then runs one step of every chain at a time, so the
// outputs stay while each input streams past once. It is a wish for interleave(), and may not be valid.
Order abreast(const Program& program, std::span<const Index> place, double fill);

}  // namespace sluice::graph::detail
