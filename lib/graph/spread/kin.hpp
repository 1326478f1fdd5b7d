// Ways to group the tasks that are best kept on one device. Each gives a group's number for every task, with
// the groups numbered in the order of their first tasks.
#pragma once

#include "graph/program.hpp"

namespace sluice::graph::detail {

// Tasks that write the same datum, which then never has to leave its device.
std::vector<Index> by_owner(const Program& program);

// Paths through the dependencies, side by side. Devices that are dealt such lines move through the graph
// abreast, and most results are next used where they were made.
std::vector<Index> by_line(const Program& program);

}  // namespace sluice::graph::detail
