// Ways to share work out among the devices. Each gives a place for every task, and respects those that are
// fixed.
#pragma once

#include "graph/order/blocking.hpp"
#include "graph/program.hpp"

namespace sluice::graph::detail {

using Placement = std::vector<Index>;

Placement on_first_device(const Program& program);
// Whole groups, the heaviest first, each to the device with the least work. `group_of` is by task, and below
// the number of tasks.
Placement deal_evenly(const Program& program, const std::vector<Index>& group_of);
// Whole groups in the order of their numbers, in one run for each device, which keeps neighbours together.
Placement deal_in_runs(const Program& program, const std::vector<Index>& group_of);
// Each block in turn to the device with the least work. One that would pass that device's share is split.
Placement deal_blocks(const Program& program, const Blocking& blocking);

}  // namespace sluice::graph::detail
